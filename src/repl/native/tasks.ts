import { markError } from "../../core/mark-error.js";
import type { Caller } from "../../core/repl.js";
import { queueMicrotask, setImmediate } from "../../values/real-time.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import { Task, type TaskOwner } from "../task.js";
import { isHandled, listen, type Runner, type Running, retainHooks, running, switchTo } from "./running.js";

const MAX_STRAYS = 100;

interface Entry extends Running {
  readonly isTurn: boolean;
  readonly onEnd: Set<(error: Error | undefined) => void>;
}

/** The turns of one native REPL, and the calls that the host makes of its functions. */
export class Tasks implements TaskOwner, Runner {
  /** All the time that its code has run. */
  totalMs = 0;
  readonly #live = new Map<Task, Entry>();
  readonly #restless = new Set<Task>();
  readonly #strays = new Map<object, unknown>();
  #latest: Task | undefined;

  constructor(
    private readonly currentCaller: () => Caller,
    private readonly timeoutMs: number,
    private readonly iterators: OpenIterators,
  ) {}

  start(caller = this.currentCaller(), limitMs = this.timeoutMs, isTurn = false): Task {
    const task = new Task(caller, limitMs, this);
    this.#live.set(task, { task, runner: this, isTurn, onEnd: new Set([retainHooks()]) });
    return task.follow();
  }

  /** Gives a function that unsubscribes. */
  whenEnded(task: Task, callback: (error: Error | undefined) => void): () => void {
    const callbacks = this.#live.get(task)?.onEnd;
    if (callbacks) callbacks.add(callback);
    else callback(task.error);
    return () => callbacks?.delete(callback);
  }

  isTurn(task: Task): boolean {
    return this.#live.get(task)?.isTurn ?? false;
  }

  /** Makes a task's code the running code. Code that outlived its task gets a new one, unless it was cancelled. */
  resume(task: Task): Task {
    if (task.error) throw task.error;
    if (running?.task === task) return task;
    const live = task.ended ? this.#leftover() : task;
    live.wake();
    this.#latest = live;
    switchTo(this.#live.get(live));
    return live;
  }

  /** The running task. Code that the engine resumed by itself, as in a generator, joins the latest one. */
  current(): Task {
    if (running) return running.task;
    queueMicrotask(() => switchTo(undefined));
    return this.resume(this.#latest && !this.#latest.ended ? this.#latest : this.#leftover());
  }

  #leftover(): Task {
    const task = this.start();
    task.bodyDone = true;
    return task;
  }

  /** The task waits for the host, in time that is not its own. */
  watch(task: Task, promise: Promise<unknown>): void {
    // The call that gave the promise may have stopped the task, and its rejection must not end the process.
    if (task.ended) listen(promise, undefined, () => {});
    if (task.ended || task.awaited.has(promise)) return;
    task.awaited.add(promise);
    const settled = () => {
      task.awaited.delete(promise);
      this.restSoon(task);
    };
    const fulfilled = (value: unknown) => {
      this.iterators.fulfilled(task, promise, value);
      settled();
    };
    listen(promise, fulfilled, (reason) => {
      markError(task.caller, reason, true);
      this.rejected(promise, reason);
      settled();
    });
  }

  /** Once its promise jobs have run, the task waits or ends. */
  restSoon(task: Task): void {
    if (this.#restless.size === 0) setImmediate(() => this.#rest());
    this.#restless.add(task);
  }

  #rest(): void {
    const tasks = [...this.#restless];
    this.#restless.clear();
    for (const task of tasks) task.rest();
  }

  ran(task: Task, ms: number): void {
    task.spentMs += ms;
    this.totalMs += ms;
    if (!task.ended) this.restSoon(task);
  }

  rejected(promise: object, reason: unknown): void {
    if (!isHandled(promise) && this.#strays.size < MAX_STRAYS) this.#strays.set(promise, reason);
  }

  takeStrays(): unknown[] {
    const reasons = [...this.#strays].flatMap(([promise, reason]) => (isHandled(promise) ? [] : [reason]));
    this.#strays.clear();
    return reasons;
  }

  othersWait(task: Task): boolean {
    // Not the turn: it may well be waiting for this very task.
    for (const other of this.#live.values()) {
      if (other.task !== task && !other.isTurn && other.task.awaited.size > 0) return true;
    }
    return false;
  }

  onEnd(task: Task, error: Error | undefined): void {
    const entry = this.#live.get(task);
    this.#live.delete(task);
    this.#restless.delete(task);
    for (const callback of entry?.onEnd ?? []) callback(error);
  }
}
