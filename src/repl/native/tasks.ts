import { markError } from "../../core/mark-error.js";
import type { Caller } from "../../core/repl.js";
import { queueMicrotask, setImmediate } from "../../values/real-time.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import { ReplTask, type TaskOwner } from "../task.js";
import {
  activeTask,
  isHandled,
  observe,
  retainHooks,
  switchTo,
  type TaskTracker,
  type TrackedTask,
} from "./active-task.js";

const MAX_UNHANDLED = 100;

interface LiveTask extends TrackedTask {
  readonly isTurn: boolean;
  readonly onEnd: Set<(error: Error | undefined) => void>;
}

/** The tasks of one native REPL: one for each turn, and one for each call that the host makes to an agent function. */
export class NativeTasks implements TaskOwner, TaskTracker {
  /** The total time for which this REPL's agent code has run. */
  totalMs = 0;
  readonly #live = new Map<ReplTask, LiveTask>();
  readonly #toSuspend = new Set<ReplTask>();
  readonly #unhandled = new Map<object, unknown>();
  #lastResumed: ReplTask | undefined;

  constructor(
    private readonly currentCaller: () => Caller,
    private readonly timeoutMs: number,
    private readonly iterators: OpenIterators,
  ) {}

  start(caller = this.currentCaller(), limitMs = this.timeoutMs, isTurn = false): ReplTask {
    const task = new ReplTask(caller, limitMs, this);
    this.#live.set(task, { task, tracker: this, isTurn, onEnd: new Set([retainHooks()]) });
    return task.endOnCancel();
  }

  /** Calls back at once if the task has already ended. Returns a function that unsubscribes. */
  whenEnded(task: ReplTask, callback: (error: Error | undefined) => void): () => void {
    const callbacks = this.#live.get(task)?.onEnd;
    if (callbacks) callbacks.add(callback);
    else callback(task.error);
    return () => callbacks?.delete(callback);
  }

  isTurn(task: ReplTask): boolean {
    return this.#live.get(task)?.isTurn ?? false;
  }

  /** Makes a task active, or throws its error if it was cancelled. Code that outlived its task gets a new one. */
  resume(task: ReplTask): ReplTask {
    if (task.error) throw task.error;
    if (activeTask?.task === task) return task;
    const live = task.ended ? this.#startBackgroundTask() : task;
    live.resume();
    this.#lastResumed = live;
    switchTo(this.#live.get(live));
    return live;
  }

  /** The active task. Code that V8 resumed unannounced, as in a generator, joins the last resumed task. */
  current(): ReplTask {
    if (activeTask) return activeTask.task;
    queueMicrotask(() => switchTo(undefined));
    return this.resume(this.#lastResumed && !this.#lastResumed.ended ? this.#lastResumed : this.#startBackgroundTask());
  }

  #startBackgroundTask(): ReplTask {
    const task = this.start();
    task.bodyDone = true;
    return task;
  }

  /** Records that the task waits for a host promise. The wait does not count towards its time limit. */
  watchHostPromise(task: ReplTask, promise: Promise<unknown>): void {
    // The call that returned the promise may have stopped the task; a rejection must still not end the process.
    if (task.ended) observe(promise, undefined, () => {});
    if (task.ended || task.awaited.has(promise)) return;
    task.awaited.add(promise);
    const settled = () => {
      task.awaited.delete(promise);
      this.suspendSoon(task);
    };
    const fulfilled = (value: unknown) => {
      this.iterators.onFulfilled(task, promise, value);
      settled();
    };
    observe(promise, fulfilled, (reason) => {
      markError(task.caller, reason, true);
      this.onRejection(promise, reason);
      settled();
    });
  }

  /** Has the task wait or end, once the pending promise jobs have run. */
  suspendSoon(task: ReplTask): void {
    if (this.#toSuspend.size === 0) setImmediate(() => this.#suspendAll());
    this.#toSuspend.add(task);
  }

  #suspendAll(): void {
    const tasks = [...this.#toSuspend];
    this.#toSuspend.clear();
    for (const task of tasks) task.suspend();
  }

  addRunTime(task: ReplTask, ms: number): void {
    task.spentMs += ms;
    this.totalMs += ms;
    if (!task.ended) this.suspendSoon(task);
  }

  onRejection(promise: object, reason: unknown): void {
    if (!isHandled(promise) && this.#unhandled.size < MAX_UNHANDLED) this.#unhandled.set(promise, reason);
  }

  takeUnhandledRejections(): unknown[] {
    const reasons = [...this.#unhandled].flatMap(([promise, reason]) => (isHandled(promise) ? [] : [reason]));
    this.#unhandled.clear();
    return reasons;
  }

  othersWait(task: ReplTask): boolean {
    // A turn does not count, since the turn may be waiting for `task` itself.
    for (const other of this.#live.values()) {
      if (other.task !== task && !other.isTurn && other.task.awaited.size > 0) return true;
    }
    return false;
  }

  onEnd(task: ReplTask, error: Error | undefined): void {
    const entry = this.#live.get(task);
    this.#live.delete(task);
    this.#toSuspend.delete(task);
    for (const callback of entry?.onEnd ?? []) callback(error);
  }
}
