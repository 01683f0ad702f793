import { performance as nodePerformance } from "node:perf_hooks";
import * as timers from "node:timers";
import { scheduler } from "node:timers/promises";
import { RUNTIME } from "./runtime.js";

// The timers and the clock that the runtime itself runs on, under their usual names. A test's fake timers do not reach
// them, whether those are installed before this loads or after.

export interface RealTimer {
  close(): void;
  /** Lets the process exit while the timer is pending. Missing if timers were faked before this loaded. */
  unref?(): void;
}

// Fakes replace globals, exports and methods of instances, and leave these two prototypes alone. Bun has neither.
const methodsOf = <T extends object>(object: T): T => (RUNTIME === "bun" ? object : Object.getPrototypeOf(object));
const { now } = methodsOf(nodePerformance);
const { wait, yield: nextTurn } = methodsOf(scheduler);

/** A timer built on the scheduler's promises, for when Node's faster timers have already been faked. */
function schedulerTimer(callback: () => void, ms: number, repeat: boolean): RealTimer {
  const controller = new AbortController();
  const { signal } = controller;
  const start = () => void wait.call(scheduler, ms, { signal }).then(fire, () => {});
  function fire(): void {
    if (signal.aborted) return;
    if (repeat) start();
    callback();
  }
  start();
  return { close: () => controller.abort() };
}

const { setTimeout: nodeTimeout, setInterval: nodeInterval, setImmediate: nodeImmediate } = timers;
// The source of Bun's and Deno's timers is native or minified, so there a fake is known by the clock that it carries.
const isReal = [nodeTimeout, nodeInterval, nodeImmediate].every((fn) =>
  RUNTIME === "node" ? /new (Timeout|Immediate)\(/.test(`${fn}`) : !("clock" in fn),
);

type StartTimer = (callback: () => void, ms: number) => RealTimer;

export const setTimeout: StartTimer = isReal ? nodeTimeout : (callback, ms) => schedulerTimer(callback, ms, false);
export const setInterval: StartTimer = isReal ? nodeInterval : (callback, ms) => schedulerTimer(callback, ms, true);
export const clearTimeout = (timer: RealTimer | undefined): void => timer?.close();
export const clearInterval = clearTimeout;

export const setImmediate: (callback: () => void) => void = isReal
  ? nodeImmediate
  : (callback) => void nextTurn.call(scheduler).then(callback);

export const queueMicrotask = (callback: () => void): void => void Promise.resolve().then(callback);

export const sleep = (ms: number, signal: AbortSignal): Promise<void> => wait.call(scheduler, ms, { signal });

export const performance: { now(): number } = { now: now.bind(nodePerformance) };

/** When the process began, in milliseconds since 1970. */
export const STARTED_AT: number = nodePerformance.timeOrigin;
