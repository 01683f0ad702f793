import { defineBuiltIns } from "./built-in-methods.js";

/** A turn, or a call from the host. The host keeps its time and its timers. */
export interface GuestTask {
  readonly id: number;
  /** If set, the code that the task left suspended must not run. */
  cancelled: boolean;
  /** Whether an await, a callback or a timer has captured the task. */
  mayResume: boolean;
  onEnd?: () => void;
}

const live = new Map<number, GuestTask>();
/** The task of the host's latest message. `current` differs from it while another task's callback runs. */
let entered: GuestTask = { id: 0, cancelled: false, mayResume: false };
let current = entered;

/** How often code has been started or resumed. */
export let resumptions = 0;

export function enterTask(id: number): GuestTask {
  resumptions++;
  entered = live.get(id) ?? { id, cancelled: false, mayResume: false };
  live.set(id, entered);
  current = entered;
  return entered;
}

export const runningTask = (): GuestTask => (current.cancelled ? entered : current);

export function restoreTask(task: GuestTask): void {
  current = task;
}

/** Called before code suspends. Returns the task to pass to `resumeTask` afterwards. */
export function captureTask(): GuestTask {
  const task = runningTask();
  task.mayResume = true;
  return task;
}

export function resumeTask<T>(task: GuestTask, value?: T): T | undefined {
  resumptions++;
  if (task.cancelled) {
    const error = Object.assign(new Error("The turn that started this has ended."), { name: "CancelledError" });
    // Until its stack is first read, a V8 error holds the functions in it, and so the cancelled code's data.
    void error.stack;
    throw error;
  }
  current = task;
  return value;
}

export function endTask(id: number, cancelled: boolean): void {
  const task = live.get(id);
  if (!task) return;
  live.delete(id);
  task.cancelled ||= cancelled;
  task.onEnd?.();
}

export function endAllTasks(): void {
  for (const id of live.keys()) endTask(id, true);
}

const { apply } = Reflect;
const nativeThen = Promise.prototype.then;
const nativeQueue = queueMicrotask;
const sourceOf = Function.prototype.toString;
const NATIVE = /\[native code\]\s}$/;

type PromiseCallback = (value?: unknown) => unknown;

/** The original `then`, for the runtime's own callbacks, which must run even if the task is cancelled. */
export function listen(promise: Promise<unknown>, fulfilled?: PromiseCallback, rejected?: PromiseCallback) {
  return apply(nativeThen, promise, [fulfilled, rejected]) as Promise<unknown>;
}

function inTask(task: GuestTask, callback: PromiseCallback | undefined): PromiseCallback | undefined {
  if (typeof callback !== "function") return callback;
  return (value) => {
    // Promise.all and its like still finish, so a later turn can collect what was paid for.
    if (!task.cancelled || !NATIVE.test(sourceOf.call(callback).slice(-24))) resumeTask(task);
    return callback(value);
  };
}

/** Makes callbacks run in the task that registered them, as the compiler does for the code after an await. */
export function bindCallbacksToTasks(): void {
  defineBuiltIns(Promise.prototype, {
    // biome-ignore lint/suspicious/noThenProperty: this is the method of promises itself
    then(this: Promise<unknown>, fulfilled?: PromiseCallback, rejected?: PromiseCallback) {
      const task = captureTask();
      return nativeThen.call(this, inTask(task, fulfilled), inTask(task, rejected));
    },
  });
  globalThis.queueMicrotask = (callback) => {
    if (typeof callback !== "function") nativeQueue(callback);
    Promise.resolve().then(() => void callback());
  };
}
