import type { ReplSession, ReplStart } from "../../core/repl.js";
import { OpenIterators } from "../iterators/open-iterators.js";
import { printNote } from "../outcome.js";
import { fileApi, grantsFiles } from "../policy/files.js";
import { type ReplSettings, timeLimitOf } from "../settings.js";
import { interpreter } from "./interpreter.js";
import { PythonJob } from "./job.js";
import { cacheToolParameters } from "./keywords.js";
import { PythonRealm } from "./realm.js";

export const warmUp = interpreter;

export async function checkCell(text: string): Promise<true | string> {
  const python = await interpreter();
  try {
    const client = { serve: () => "", print() {}, mustStop: () => false };
    const [, [, [verdict]]] = python.enter([0, 0, "check", [text]], client);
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
  const isRuntimeObject = (object: object) =>
    object === files || (Object.hasOwn(object, "reply") && history?.includes(object) === true);
  const iterators = new OpenIterators(() => given.values());
  let realm: PythonRealm | undefined;
  let crashReported = false;
  let closed = false;

  async function prepareRealm(): Promise<PythonRealm | undefined> {
    for (const name of unsent) await cacheToolParameters(given.get(name));
    const python = await interpreter();
    if (closed) return undefined;
    if (realm?.python !== python) {
      realm = new PythonRealm(python, settings, start.currentCaller, iterators, isRuntimeObject);
      for (const name of given.keys()) unsent.add(name);
    }
    for (const name of unsent) {
      const value = given.get(name);
      if (typeof value === "function") realm.encoder.functionNames.set(value, name);
      // Python normalizes identifiers to NFKC.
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
      const ready = await prepareRealm();
      if (!ready) return { kind: "continue" };
      if (before && before !== ready && !crashReported) printNote(caller, `[${before.python.failure?.message}]\n`);
      const result = await new PythonJob(ready, caller, timeLimitOf(code, "#", settings), true).runCell(code, turn);
      crashReported = "error" in result && result.error !== undefined && result.error === ready.python.failure;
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
