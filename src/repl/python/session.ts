import type { ReplSession, ReplStart } from "../../core/repl.js";
import { OpenIterators } from "../iterators/open-iterators.js";
import { printNote } from "../outcome.js";
import { fileApi, grantsFiles } from "../policy/files.js";
import { type ReplSettings, timeLimitOf } from "../settings.js";
import { interpreter } from "./interpreter.js";
import { Job } from "./job.js";
import { learnTools } from "./keywords.js";
import { Realm } from "./realm.js";

export const warmUp = interpreter;

export async function checkCell(text: string): Promise<true | string> {
  const python = await interpreter();
  try {
    const [, [verdict]] = python.enter([0, 0, "check", [text]], { serve: () => "", print() {}, overdue: () => false });
    return verdict === true || (typeof verdict === "string" ? verdict : "it could not be compiled.");
  } catch {
    // Only a chain of thousands of operators can crash the compiler.
    return "it is nested too deeply to compile.";
  }
}

export function openSession(settings: ReplSettings, start: ReplStart): ReplSession {
  /** What the host has defined, which a new interpreter needs after a crash. */
  const given = new Map(Object.entries(start.variables));
  const files = grantsFiles(settings) ? fileApi({ settings, currentCaller: start.currentCaller }) : undefined;
  if (files) given.set("fs", files);
  const unsent = new Set(given.keys());
  const history = start.variables.__history__ as unknown[] | undefined;
  const isOurs = (object: object) =>
    object === files || (Object.hasOwn(object, "reply") && history?.includes(object) === true);
  const iterators = new OpenIterators(() => given.values());
  let realm: Realm | undefined;
  /** Whether the agent has been told that its realm crashed. */
  let told = false;
  let closed = false;

  async function prepared(): Promise<Realm | undefined> {
    for (const name of unsent) await learnTools(given.get(name));
    const python = await interpreter();
    if (closed) return undefined;
    if (realm?.python !== python) {
      realm = new Realm(python, settings, start.currentCaller, iterators);
      realm.refs.isOurs = isOurs;
      for (const name of given.keys()) unsent.add(name);
    }
    for (const name of unsent) {
      const value = given.get(name);
      if (typeof value === "function") realm.refs.names.set(value, name);
      // Python reads names in this form.
      realm.enter(
        given.has(name) ? "assign" : "drop",
        [name.normalize("NFKC"), ...(given.has(name) ? [value] : [])],
        undefined,
      );
    }
    unsent.clear();
    return realm;
  }

  return {
    async exec(code, turn, caller) {
      const before = realm;
      const ready = await prepared();
      if (!ready) return { kind: "continue" };
      if (before && before !== ready && !told) printNote(caller, `[${before.python.failure?.message}]\n`);
      const result = await new Job(ready, caller, timeLimitOf(code, "#", settings), true).runCell(code, turn);
      told = "error" in result && result.error !== undefined && result.error === ready.python.failure;
      return result;
    },
    set(name, value) {
      given.set(name, value);
      unsent.add(name);
    },
    drop(name) {
      given.delete(name);
      unsent.add(name);
    },
    close() {
      closed = true;
      iterators.end();
      realm?.close();
    },
  };
}
