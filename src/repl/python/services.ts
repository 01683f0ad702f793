import { tailCallOf } from "../../core/agent-invoke.js";
import { performance } from "../../values/real-time.js";
import { drawBytes } from "../chance.js";
import { sleepBlocking } from "../channel/channel.js";
import { notAllowedError } from "../policy/allow-list.js";
import { fileApi, resolveRealPath } from "../policy/files.js";
import { MAX_ALLOWANCE } from "../steps.js";
import { checkImport, type PythonModuleOrigin } from "./modules.js";
import type { PythonRequests } from "./request-context.js";

type PythonFileOperation = "readBytes" | "writeFile" | "appendFile" | "exists";

/** What the REPL itself does for Python's built-ins. */
export const SERVICE_REQUESTS: PythonRequests = {
  mayImport: ({ realm }, name: string, members: string[], source: PythonModuleOrigin) =>
    checkImport(realm.settings.imports, name, members, source),
  /** For a file that a library opens by itself. */
  mayOpen({ realm }, given: string, path: string, writes: boolean) {
    const list = writes ? realm.settings.write : realm.settings.read;
    if (!list.allows(resolveRealPath(path))) throw notAllowedError(writes ? "Writing" : "Reading", given, list);
  },
  file(context, operation: PythonFileOperation, path: string, data: Uint8Array) {
    return context.runUserCode(() => fileApi(context.realm)[operation](path, data));
  },
  tailCall({ realm }, fn: object) {
    const tailCall = tailCallOf(fn) ?? fn;
    realm.encoder.functionNames.set(tailCall, "invoke");
    return tailCall;
  },
  seed: ({ job }) => drawBytes(32, job?.task.caller.chance),
  steps(context) {
    context.job?.betweenSteps();
    return context.mustStop(true) ? 1 : (context.realm.steps?.grant() ?? MAX_ALLOWANCE);
  },
  sleep(context, ms: number) {
    const until = performance.now() + ms;
    // A loop, because a replayed turn may be given more time when its own is up.
    while (performance.now() < until && !context.mustStop(true)) {
      const waitMs = Math.max(Math.min(until - performance.now(), context.leftMs + 1), 0);
      sleepBlocking(waitMs);
      context.realm.python.countSleep?.(waitMs);
    }
  },
};

/** Keeps Python's event loop and clock in step with the host's. None of these runs the user's code. */
export const LOOP_REQUESTS: PythonRequests = {
  loading: (context, started: boolean) => context.setLoading(started),
  schedule: ({ realm }, job: number) => realm.jobs.get(job)?.schedule(),
  setTimer: ({ job }, id: number, ms: number) => job?.setTimer(id, ms),
  clearTimer: ({ realm }, job: number, id: number) => realm.jobs.get(job)?.clearTimer(id),
  await: ({ job }, promise: unknown, future: number) => job?.await(promise, future),
};
