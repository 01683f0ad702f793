import { performance } from "../../values/real-time.js";
import { drawBytes } from "../chance.js";
import { fileApi } from "../policy/files.js";
import { MAX_ALLOWANCE } from "../steps.js";
import { checkImport } from "./modules.js";
import type { Operations } from "./scene.js";
import type { Visit } from "./visit.js";

type FileOperation = "readBytes" | "writeFile" | "appendFile" | "exists";

/** What the REPL itself does for Python's built-ins. */
export const SERVICES: Operations<Visit> = {
  mayImport: ({ realm }, name: string, members: string[]) => checkImport(realm.settings.imports, name, members),
  file(visit, operation: FileOperation, path: string, data: Uint8Array) {
    return visit.hostCode(() => fileApi(visit.realm)[operation](path, data));
  },
  seed: ({ job }) => drawBytes(32, job?.task.caller.chance),
  steps: (visit) => (visit.overdue(true) ? 1 : (visit.realm.steps?.grant() ?? MAX_ALLOWANCE)),
  sleep(visit, ms: number) {
    const until = performance.now() + ms;
    // A repeated turn may be given more time when its own is up.
    while (performance.now() < until && !visit.overdue(true)) {
      const waitMs = Math.min(until - performance.now(), visit.leftMs + 1);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, waitMs);
    }
  },
};

/** What keeps the two event loops, and the clock, in step. None runs any code of the host's. */
export const LOOP: Operations<Visit> = {
  loading: (visit, started: boolean) => (started ? visit.pause() : visit.resume()),
  wake: ({ realm }, job: number) => realm.jobs.get(job)?.schedule(),
  setTimer: ({ job }, id: number, ms: number) => job?.setTimer(id, ms),
  clearTimer: ({ realm }, job: number, id: number) => realm.jobs.get(job)?.clearTimer(id),
  await: ({ job }, promise: unknown, future: number) => job?.await(promise, future),
};
