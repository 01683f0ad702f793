import { promiseHooks } from "node:v8";
import { performance, setImmediate } from "../../values/real-time.js";
import type { ReplTask } from "../task.js";

// Tracks which task's code is on the stack, to charge time and new promises to that task. The state is global because
// all native REPLs share one thread.

export interface TaskTracker {
  /** Called when the task's code leaves the stack after running for `ms`. */
  addRunTime(task: ReplTask, ms: number): void;
  /** Called when a promise that agent code created is rejected. The promise may still get a handler later. */
  onRejection(promise: object, reason: unknown): void;
}

export interface TrackedTask {
  readonly task: ReplTask;
  readonly tracker: TaskTracker;
}

export let activeTask: TrackedTask | undefined;
let activeSince = 0;
/** Created by the active task since the last switch. */
let newPromises: Promise<unknown>[] = [];
let latestPromise: Promise<unknown> | undefined;
let isObserving = false;
let hookRefCount = 0;
let stopHooks: (() => void) | undefined;

const agentPromises = new WeakSet<object>();
const handledPromises = new WeakSet<object>();

export const isAgentPromise = (promise: object): boolean => agentPromises.has(promise);
export const isHandled = (promise: object): boolean => handledPromises.has(promise);
export const activeMs = (): number => performance.now() - activeSince;

/** Attaches callbacks to a promise without `isHandled` counting them as a handler. */
export function observe(
  promise: Promise<unknown>,
  fulfilled?: (value: unknown) => void,
  rejected?: (reason: unknown) => void,
): void {
  isObserving = true;
  Promise.prototype.then.call(promise, fulfilled, rejected);
  isObserving = false;
}

/** Silences an unhandled rejection of the async function that is just starting, whose promise is the newest. */
export function handleLatestPromise(): void {
  if (latestPromise) observe(latestPromise, undefined, () => {});
}

/** Makes `next` the active task (undefined for host code), and returns the previous one. */
export function switchTo(next: TrackedTask | undefined): TrackedTask | undefined {
  const previous = activeTask;
  if (previous === next) return previous;
  const now = performance.now();
  activeTask = undefined;
  if (previous) {
    previous.tracker.addRunTime(previous.task, now - activeSince);
    // A handler on every new promise keeps the agent's rejections from ending the process.
    for (const promise of newPromises)
      observe(promise, undefined, (reason) => previous.tracker.onRejection(promise, reason));
    if (newPromises.length > 0) newPromises = [];
  }
  activeTask = next;
  activeSince = now;
  return previous;
}

/**
 * Keeps V8's promise hooks on until every caller has called the returned release function. Nothing else can see the
 * promises that, for example, `forEach(async …)` creates.
 */
export function retainHooks(): () => void {
  hookRefCount++;
  stopHooks ??= promiseHooks.createHook({
    init(promise, parent) {
      if (isObserving) return;
      latestPromise = promise;
      if (parent) handledPromises.add(parent);
      if (!activeTask) return;
      agentPromises.add(promise);
      newPromises.push(promise);
    },
    after: () => void switchTo(undefined),
  }) as () => void;
  const release = () => {
    if (--hookRefCount > 0) return;
    switchTo(undefined);
    stopHooks?.();
    stopHooks = latestPromise = undefined;
  };
  // Deferred, because the ended task's suspended code still has to unwind.
  return () => void setImmediate(release);
}
