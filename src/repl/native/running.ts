import { promiseHooks } from "node:v8";
import { performance, setImmediate } from "../../values/real-time.js";
import type { Task } from "../task.js";

// Which task's code is on the stack. All native REPLs share the one thread, and so this state.

export interface Runner {
  /** The task's code has left the stack, after so long. */
  ran(task: Task, ms: number): void;
  /** One of its promises was rejected. It may yet get a handler. */
  rejected(promise: object, reason: unknown): void;
}

export interface Running {
  readonly task: Task;
  readonly runner: Runner;
}

export let running: Running | undefined;
let since = 0;
let fresh: Promise<unknown>[] = [];
let latest: Promise<unknown> | undefined;
let attaching = false;
let users = 0;
let stopHooks: (() => void) | undefined;

const agentPromises = new WeakSet<object>();
const handled = new WeakSet<object>();

export const isAgentPromise = (promise: object): boolean => agentPromises.has(promise);
export const isHandled = (promise: object): boolean => handled.has(promise);
export const runningMs = (): number => performance.now() - since;

/** Listens to a promise without that counting as handling it. */
export function listen(
  promise: Promise<unknown>,
  fulfilled?: (value: unknown) => void,
  rejected?: (reason: unknown) => void,
): void {
  attaching = true;
  Promise.prototype.then.call(promise, fulfilled, rejected);
  attaching = false;
}

/** For an async function that the host called: its promise was made just before its body began. */
export function handleLatestPromise(): void {
  if (latest) listen(latest, undefined, () => {});
}

/** Gives what was running until now. */
export function switchTo(next: Running | undefined): Running | undefined {
  const previous = running;
  if (previous === next) return previous;
  const now = performance.now();
  running = undefined;
  if (previous) {
    previous.runner.ran(previous.task, now - since);
    // With a handler on each, none of the agent's rejections can end the process.
    for (const promise of fresh) listen(promise, undefined, (reason) => previous.runner.rejected(promise, reason));
    if (fresh.length > 0) fresh = [];
  }
  running = next;
  since = now;
  return previous;
}

/** Only V8's hooks see the promises of, say, `forEach(async …)`. They are on while some task is live. */
export function retainHooks(): () => void {
  users++;
  stopHooks ??= promiseHooks.createHook({
    init(promise, parent) {
      if (attaching) return;
      latest = promise;
      if (parent) handled.add(parent);
      if (!running) return;
      agentPromises.add(promise);
      fresh.push(promise);
    },
    after: () => void switchTo(undefined),
  }) as () => void;
  const release = () => {
    if (--users > 0) return;
    switchTo(undefined);
    stopHooks?.();
    stopHooks = latest = undefined;
  };
  // What the task left suspended still has to unwind.
  return () => void setImmediate(release);
}
