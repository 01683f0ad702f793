import { clearTimeout, performance, type RealTimer, setImmediate, setTimeout } from "../values/real-time.js";
import type { Frame } from "./frame.js";
import type { Hook } from "./hook.js";

// Makes a caller's `signal` reliable: its timer fires before work starts, and no hook can delay the end for long.

/** A pass of the event loop that took longer than this may have kept another timer waiting. */
const MAX_PASS_MS = 5;
/** After this many slow passes a caller goes on anyway, or nothing would start on a thread that is always busy. */
const MAX_LONG_PASSES = 2;

const waiters = new Map<() => void, { passes: number }>();
let lastPassAt: number | undefined;

/**
 * Resolves just after the event loop has run its timers, and so after a signal that was due has aborted. Callers go on
 * one at a time, in order, because each may hold the thread for long.
 */
export function letSignalsFire(): Promise<void> {
  if (waiters.size === 0) setImmediate(afterPass);
  return new Promise((resolve) => waiters.set(resolve, { passes: 0 }));
}

function afterPass(): void {
  const now = performance.now();
  for (const [resolve, waiter] of waiters) {
    if (lastPassAt !== undefined && (now - lastPassAt <= MAX_PASS_MS || ++waiter.passes > MAX_LONG_PASSES)) {
      waiters.delete(resolve);
      resolve();
    }
    break;
  }
  lastPassAt = waiters.size > 0 ? now : undefined;
  if (waiters.size > 0) setImmediate(afterPass);
}

/** For each run, the hooks that it has stopped waiting for. */
const stuckHooks = new WeakMap<Frame, Set<Hook>>();

/**
 * Waits for a handler that cancellation does not interrupt, but for no more than `graceMs` once a signal has aborted.
 * Gives undefined then. A hook that was given up on is not waited for again in that run.
 */
export function awaitWithGrace<T>(frame: Frame, hook: Hook, answer: PromiseLike<T>, graceMs: number) {
  if (frame.signals.length === 0) return Promise.resolve(answer);
  return new Promise<T | undefined>((resolve, reject) => {
    let timer: RealTimer | undefined;
    const giveUp = () => {
      const stuck = stuckHooks.get(frame.root) ?? new Set();
      if (!stuck.has(hook)) process.emitWarning(`The run was cancelled, and did not wait for the hook ${hook.name}.`);
      stuckHooks.set(frame.root, stuck.add(hook));
      stopListening();
      resolve(undefined);
    };
    const onAbort = () => {
      if (stuckHooks.get(frame.root)?.has(hook)) resolve(undefined);
      else timer ??= setTimeout(giveUp, graceMs);
    };
    const subscriptions = frame.signals.map((signal) => signal.onEnd(onAbort));
    const stopListening = () => {
      clearTimeout(timer);
      for (const unsubscribe of subscriptions) unsubscribe();
    };
    Promise.resolve(answer).then(resolve, reject).then(stopListening);
  });
}
