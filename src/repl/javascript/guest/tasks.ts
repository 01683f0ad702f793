/** A turn, or a call from the host. The host keeps its time and its timers. */
export interface GuestTask {
  readonly id: number;
  /** What it left suspended must not run. */
  cancelled: boolean;
  /** Whether anything may go on in it later. */
  kept: boolean;
  onEnd?: () => void;
}

const live = new Map<number, GuestTask>();
let entered: GuestTask = { id: 0, cancelled: false, kept: false };
let current = entered;

export function enter(id: number): GuestTask {
  entered = live.get(id) ?? { id, cancelled: false, kept: false };
  live.set(id, entered);
  current = entered;
  return entered;
}

export const running = (): GuestTask => (current.cancelled ? entered : current);

export function restore(task: GuestTask): void {
  current = task;
}

export function here(): GuestTask {
  const task = running();
  task.kept = true;
  return task;
}

export function back<T>(task: GuestTask, value?: T): T | undefined {
  if (task.cancelled) {
    throw Object.assign(new Error("The turn that started this has ended."), { name: "CancelledError" });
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

const nativeThen = Promise.prototype.then;
const nativeQueue = queueMicrotask;
const sourceOf = Function.prototype.toString;

/** Listens on the runtime's behalf, whatever becomes of the task. */
export function listen(promise: Promise<unknown>, fulfilled?: Listener, rejected?: Listener): Promise<unknown> {
  return nativeThen.call(promise, fulfilled, rejected);
}

type Listener = (value?: unknown) => unknown;

function inTask(task: GuestTask, callback: Listener | undefined): Listener | undefined {
  if (typeof callback !== "function") return callback;
  return (value) => {
    // Promise.all and its like still finish, so a later turn can collect what was paid for.
    if (!task.cancelled || !sourceOf.call(callback).endsWith("[native code]\n}")) back(task);
    return callback(value);
  };
}

/** Makes callbacks run in the task that registered them, as the compiler does for the code after an await. */
export function followCallbacks(): void {
  Object.assign(Promise.prototype, {
    // biome-ignore lint/suspicious/noThenProperty: this is the method of promises itself
    then(this: Promise<unknown>, fulfilled?: Listener, rejected?: Listener) {
      const task = here();
      return nativeThen.call(this, inTask(task, fulfilled), inTask(task, rejected));
    },
  });
  globalThis.queueMicrotask = (callback) => {
    if (typeof callback !== "function") nativeQueue(callback);
    Promise.resolve().then(() => void callback());
  };
}
