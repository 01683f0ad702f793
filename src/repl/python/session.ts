import type { Caller, ReplSession, ReplStart } from "../../core/repl.js";
import { withAsyncContext } from "../async-context.js";
import { OpenIterators } from "../iterators/open-iterators.js";
import { printNote } from "../outcome.js";
import { fileApi, grantsFiles } from "../policy/files.js";
import { hiddenBy } from "../policy/hidden.js";
import { type ReplSettings, timeLimitOf } from "../settings.js";
import type { Computation } from "../tenant.js";
import {
  type Interpreter,
  type InterpreterLease,
  type PythonEngine,
  replClosed,
  silentClient,
  VARIABLES_LOST,
} from "./interpreter.js";
import { PythonJob } from "./job.js";
import { cacheToolParameters } from "./keywords.js";
import { PythonRealm } from "./realm.js";
import { restoreVariables, saveVariables } from "./saved.js";

const MAX_CHECK_MS = 60_000;

function* ask(python: Interpreter, operation: string, texts: string[]): Computation<unknown> {
  const [, [, [answer]]] = yield* python.enter([0, 0, operation, texts], silentClient(python, MAX_CHECK_MS));
  return answer;
}

/** Has Python look at code without running it. Gives undefined if that crashed the interpreter. */
export async function askChecker(
  engine: PythonEngine,
  operation: "check" | "summarise",
  texts: string[],
  isRetry = false,
): Promise<unknown> {
  const python = await engine.checker();
  try {
    return await python.run(ask(python, operation, texts));
  } catch {
    // Another reply, which was checked just before this one, may have ended the process.
    return python.isRemote && !isRetry ? askChecker(engine, operation, texts, true) : undefined;
  }
}

export async function checkCell(engine: PythonEngine, text: string): Promise<true | string> {
  const verdict = await askChecker(engine, "check", [text]);
  // Only a chain of thousands of operators can crash the compiler.
  if (verdict === undefined) return "it is nested too deeply to compile.";
  return verdict === true || (typeof verdict === "string" ? verdict : "it could not be compiled.");
}

export function openSession(lease: InterpreterLease, settings: ReplSettings, start: ReplStart): ReplSession {
  /** What the host has defined, which a new interpreter needs after a crash. */
  const given = new Map(Object.entries(start.variables));
  const currentCaller = () => withAsyncContext(start.currentCaller());
  const files = grantsFiles(settings) ? fileApi({ settings, currentCaller }) : undefined;
  if (files) given.set("fs", files);
  const unsent = new Set(given.keys());
  const history = start.variables.__history__ as unknown[] | undefined;
  const isRuntimeObject = (object: object) =>
    object === files || (Object.hasOwn(object, "reply") && history?.includes(object) === true);
  const iterators = new OpenIterators(() => given.values());
  const host = { given, hides: hiddenBy(settings.properties) };
  let realm: PythonRealm | undefined;
  let crashReported = false;
  let closed = false;

  function* sendVariables(to: PythonRealm): Computation<void> {
    for (const name of unsent) {
      const value = given.get(name);
      if (typeof value === "function") to.encoder.functionNames.set(value, name);
      // Python normalizes identifiers to NFKC.
      const values = [name.normalize("NFKC"), ...(given.has(name) ? [value] : [])];
      yield* to.enter(given.has(name) ? "assign" : "drop", values, undefined);
    }
    unsent.clear();
  }

  /** Starts no interpreter, so that after a crash it is still the next turn that finds out and tells the agent. */
  async function runningRealm(caller: Caller): Promise<PythonRealm | undefined> {
    for (const name of unsent) await cacheToolParameters(given.get(name));
    if (closed) throw replClosed();
    const running = realm;
    try {
      if (running && unsent.size > 0) await running.python.run(sendVariables(running), caller.chance);
    } catch (error) {
      if (error !== running?.python.failure) throw error;
    }
    return running;
  }

  async function prepareRealm(caller: Caller, attemptsLeft = 3): Promise<PythonRealm | undefined> {
    const { chance } = caller;
    for (const name of unsent) await cacheToolParameters(given.get(name));
    if (closed) return undefined;
    const python = await lease.acquire(() => chance?.onComputing?.());
    if (closed) return undefined;
    if (realm?.python !== python) {
      realm = new PythonRealm(python, settings, currentCaller, iterators, isRuntimeObject);
      for (const name of given.keys()) unsent.add(name);
    }
    try {
      if (unsent.size > 0) await python.run(sendVariables(realm), chance);
    } catch (error) {
      // The code of another invoke, for which this waited, may have ended the interpreter.
      if (error !== python.failure || attemptsLeft === 1) throw error;
      return prepareRealm(caller, attemptsLeft - 1);
    }
    return closed ? undefined : realm;
  }

  return {
    async exec(code, turn, caller) {
      const before = realm;
      const ready = await prepareRealm(caller);
      if (!ready) return { kind: "continue" };
      const reportCrash = ({ python }: PythonRealm) =>
        printNote(caller, `[${python.failure?.message ?? VARIABLES_LOST}]\n`);
      if (before && before !== ready && !crashReported) reportCrash(before);
      const job = new PythonJob(ready, withAsyncContext(caller), timeLimitOf(code, "#", settings), true);
      ready.turnSync.startTurn(caller);
      const result = await ready.turnSync.endTurn(withAsyncContext(caller), await job.runCell(code, turn));
      const { failure } = ready.python;
      crashReported = failure !== undefined;
      // A turn that met a limit has that for its error, whatever it took to stop it.
      if (failure && !("error" in result && result.error === failure)) reportCrash(ready);
      return result;
    },
    save: async (request, caller) => saveVariables(await runningRealm(caller), host, request),
    async restore(data, names, caller) {
      if (names.length === 0) return { lost: [], readonly: [] };
      const ready = await prepareRealm(caller);
      if (!ready) throw replClosed();
      return restoreVariables(ready, host, data, names);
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
