import { ModelError } from "../values/errors.js";
import { untilAborted } from "../values/until-aborted.js";

export interface SharedTask<T> {
  /** Starts the work, or joins the run in progress. Aborting `signal` rejects only this caller's promise. */
  get(signal: AbortSignal): Promise<T>;
  /** The result, once there is one. */
  readonly value: T | undefined;
  /** Stops the work, or discards its result. The next `get` starts afresh. */
  drop(): Promise<void>;
}

interface TaskRun<T> {
  readonly controller: AbortController;
  readonly result: Promise<T>;
  waiters: number;
  value?: T;
}

/** Runs slow work, such as a download, once for all callers. The work is aborted when no caller is waiting. */
export function sharedTask<T>(
  work: (signal: AbortSignal) => Promise<T>,
  discard?: (value: T) => unknown,
): SharedTask<T> {
  let current: TaskRun<T> | undefined;

  function start(): TaskRun<T> {
    const controller = new AbortController();
    const run: TaskRun<T> = { controller, result: work(controller.signal), waiters: 0 };
    run.result.then(
      (value) => {
        run.value = value;
      },
      () => {
        if (current === run) current = undefined;
      },
    );
    return run;
  }

  async function drop(): Promise<void> {
    const run = current;
    current = undefined;
    run?.controller.abort(new ModelError("The model was closed while it was loading."));
    await run?.result.then(discard, () => {});
  }

  return {
    drop,
    get value() {
      return current?.value;
    },
    async get(signal) {
      signal.throwIfAborted();
      current ??= start();
      const run = current;
      run.waiters++;
      try {
        return await untilAborted(run.result, signal);
      } finally {
        if (--run.waiters === 0 && current === run && run.value === undefined) drop().catch(() => {});
      }
    },
  };
}
