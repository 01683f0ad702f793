// The engine threads of the process. One serves all short commands. Each command that outlasts its slice occupies a
// thread, so another is started, and the operating system shares the cores between them.
import { availableParallelism } from "node:os";
import { messageOf } from "../../values/errors.js";
import { clearTimeout, performance, setImmediate, setTimeout } from "../../values/real-time.js";
import { sleepBlocking, type Waitable } from "../channel/channel.js";
import type { Tenant } from "../tenant.js";
import { EngineThread } from "./thread.js";

/** Each takes about 12 MB. With more roots than this in long computations, the rest wait, free of their time limits. */
const MAX_THREADS = Math.max(64, 2 * availableParallelism());
/** Threads that hold no heap and run nothing are ended, beyond this many. */
const MAX_EMPTY_THREADS = Math.max(2, availableParallelism());
const RETRY_START_MS = 1000;
/** A blocked host gets no event from a thread that fails to start. */
const MAX_BLOCKED_START_MS = 30_000;
/** Many roots may wait for a thread, so they are woken less often than running code. */
const WAKE_EVERY_MS = 50;

const threads = new Set<EngineThread>();
let starting: { readonly thread: EngineThread; readonly at: number } | undefined;
let lastFailure: { readonly reason: string; readonly at: number } | undefined;
let nextChange: { readonly promise: Promise<void>; wake(): void } | undefined;

function startThread(): void {
  if (starting?.thread.isReady === false && !starting.thread.closed) return;
  if (lastFailure && performance.now() - lastFailure.at < RETRY_START_MS) return;
  try {
    starting = { thread: new EngineThread({ onChange, onLongRun: keepSpare }), at: performance.now() };
    threads.add(starting.thread);
    lastFailure = undefined;
  } catch (error) {
    lastFailure = { reason: messageOf(error), at: performance.now() };
  }
}

function keepSpare(): void {
  for (const { runs } of threads) if (runs.length === 0) return;
  if (threads.size < MAX_THREADS) startThread();
}

function onChange(thread: EngineThread): void {
  if (thread.closed) threads.delete(thread);
  if (starting?.thread === thread) {
    if (thread.closed) lastFailure = { reason: thread.failure, at: performance.now() };
    starting = undefined;
  }
  nextChange?.wake();
}

function changed(): Promise<void> {
  if (nextChange) return nextChange.promise;
  let wake = () => {};
  const promise = new Promise<void>((resolve) => {
    wake = () => {
      clearTimeout(timer);
      nextChange = undefined;
      setImmediate(resolve);
    };
  });
  const timer = setTimeout(wake, WAKE_EVERY_MS);
  nextChange = { promise, wake };
  return promise;
}

/** Starts the first thread. Resolves with why threads cannot be had, if so. */
export async function startThreads(): Promise<string | undefined> {
  keepSpare();
  while (threads.size > 0 && ![...threads].some(({ isReady }) => isReady)) await changed();
  return threads.size > 0 ? undefined : lastFailure?.reason;
}

/** The oldest free thread, so that short commands stay on one whose code is warm. */
export function freeThread(tenant: Tenant): EngineThread | undefined {
  for (const thread of threads) if (thread.isFreeFor(tenant)) return thread;
  return undefined;
}

/** Call when a thread has ended a command, or lost a heap. */
export function afterUse(thread: EngineThread): void {
  nextChange?.wake();
  const isEmpty = ({ runs, residents }: EngineThread) => runs.length === 0 && residents.size === 0;
  if (threads.size <= MAX_EMPTY_THREADS || !isEmpty(thread)) return;
  const empty = [...threads].filter((other) => other.isReady && isEmpty(other));
  for (const surplus of empty.slice(MAX_EMPTY_THREADS)) surplus.close();
}

/** Set when a blocked host, or one with no thread left, would wait for a thread in vain. */
export const threadStartFailure = (isBlocked: boolean): string | undefined =>
  isBlocked || threads.size === 0 ? lastFailure?.reason : undefined;

/** Waits for a thread to become free or to start. `isBlocked` says how it was last waited for. */
export function freeThreadWaitable(): Waitable & { isBlocked: boolean } {
  return {
    isPreparation: true,
    isBlocked: false,
    block() {
      this.isBlocked = true;
      // No busy thread can end its command while the host is blocked, so the limit on threads does not apply.
      startThread();
      if (starting && performance.now() - starting.at > MAX_BLOCKED_START_MS && !starting.thread.isReady) {
        starting.thread.close("a thread did not start");
      }
      sleepBlocking(1);
      return true;
    },
    wait() {
      keepSpare();
      return changed();
    },
  };
}
