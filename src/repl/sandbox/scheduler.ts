import type { Caller } from "../../core/repl.js";
import { yieldIfBusy } from "../../core/yield-if-busy.js";
import { queueMicrotask } from "../../values/real-time.js";
import type { Wire } from "../channel/wire.js";
import type { Membrane } from "../membrane/membrane.js";
import { NO_CALLER, ReplTask, type TaskOwner, TURN_ENDED } from "../task.js";
import type { Computation, Tenant } from "../tenant.js";
import type { EngineLimiter, GuestWork } from "./limiter.js";

/** What the guest answered, still encoded. `mayResume` says whether the task left callbacks or awaits. */
type GuestAnswer = readonly [threw: boolean, mayResume: boolean, result: unknown];

type SentWork = Pick<GuestWork, "cell" | "runsJobs">;

interface GuestEvent {
  readonly task: ReplTask;
  /** Passes the event to the guest, charging the time to `task`. */
  deliver(task: ReplTask): Computation<unknown>;
}

interface TaskInfo {
  readonly id: number;
  readonly isTurn: boolean;
}

/** The time limit for unwinding the jobs that ended tasks left behind. */
const CLEAN_UP_MS = 50;

/** The guest's event loop: its tasks, its jobs, and the timers and host promises that wake it. */
export class Scheduler implements TaskOwner {
  /** Notifications that need no answer, and are sent along with the next message. */
  notices: Wire[] = [];
  /** A task that has ended, for events that belong to whichever task runs next. */
  readonly noTask = this.#createEndedTask();
  readonly #live = new Map<number, ReplTask>();
  readonly #infos = new WeakMap<ReplTask, TaskInfo>();
  readonly #events = new Set<GuestEvent>();
  /** Events that came while no task was live to pay for them. They wait for the next task. */
  readonly #backlog: GuestEvent[] = [];
  /** Tasks that may have run, and must be suspended or ended once the queue is empty. */
  readonly #toSuspend = new Set<ReplTask>();
  /** Work of the runtime's own, such as starting a cell. It goes before jobs and events. */
  readonly #calls: { readonly computation: Computation<void>; readonly caller: Caller }[] = [];
  /** Timers and host promises that came due while the guest had work. */
  readonly #deferred = new Set<() => void>();
  readonly #whenIdle: (() => void)[] = [];
  /** The task that pays for the queued jobs. */
  #payer: ReplTask | undefined;
  #draining = false;
  #lastId = 0;

  constructor(
    private readonly limiter: EngineLimiter,
    private readonly tenant: Tenant,
    private readonly membrane: Membrane,
  ) {}

  get idle(): boolean {
    return this.#live.size === 0 && !this.limiter.runs.task;
  }

  /** Whether some code is ready to go on. */
  get hasWork(): boolean {
    return this.limiter.hasJobs || this.#events.size > 0;
  }

  start(caller: Caller, limitMs: number, isTurn: boolean): ReplTask {
    const task = new ReplTask(caller, limitMs, this);
    this.limiter.seed(caller.chance);
    this.#infos.set(task, { id: ++this.#lastId, isTurn });
    this.#live.set(this.#lastId, task);
    for (const event of this.#backlog.splice(0)) this.#events.add(event);
    return task.endOnCancel();
  }

  /** The task that a request of the guest belongs to. Code that outlived its task runs for the one that woke it. */
  taskFor(id: unknown): ReplTask {
    const running = this.limiter.runs.task as ReplTask;
    const task = this.#live.get(id as number) ?? running;
    if (task !== running) this.#toSuspend.add(task);
    return task;
  }

  liveTasks(): Iterable<ReplTask> {
    return this.#live.values();
  }

  clearTimer(id: number): void {
    for (const task of this.#live.values()) if (task.clearTimer(id)) return void this.drainFor(task);
  }

  /** Like `task.afterEnd`, but also waits until the guest has unwound the code that the task left suspended. */
  afterUnwind(task: ReplTask, callback: (error: Error | undefined) => void): void {
    task.afterEnd(() => this.#whenIdle.push(() => callback(task.error)));
    if (task.ended) this.#drainSoon();
  }

  /** Throws if the code had to be stopped. `encode` runs on the task's time. */
  *send(task: ReplTask, operation: string, encode?: () => Wire[], work?: SentWork): Computation<GuestAnswer> {
    const answer = yield* this.#run(task, operation, encode, work);
    // The host's own promise callbacks run next, and must find the agent's changes made.
    const mustSync = work?.runsJobs && !task.ended && this.membrane.replicas.guestMayChange;
    if (mustSync) yield* this.#run(task, "syncQuietly", undefined, { runsJobs: !this.limiter.hasJobs });
    return answer;
  }

  #run(task: ReplTask, operation: string, encode = (): Wire[] => [], work?: SentWork) {
    const taskId = this.#infos.get(task)?.id ?? 0;
    return this.limiter.run(task, () => ({
      message: JSON.stringify([operation, taskId, ...this.membrane.encodeMessage(encode)]),
      notices: this.notices.length > 0 ? JSON.stringify(this.notices.splice(0)) : undefined,
      ...work,
    })) as Computation<GuestAnswer>;
  }

  /** Runs a computation when no other agent of the root computes, without blocking the host. */
  call<T>(caller: Caller, computation: Computation<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      function* settling(): Computation<void> {
        try {
          resolve(yield* computation);
        } catch (error) {
          reject(error);
        }
      }
      this.#calls.push({ computation: settling(), caller });
      this.#drainSoon();
    });
  }

  /** As in Node, a timer that is cleared during a long computation never fires, and so is never recorded either. */
  whenReady(task: ReplTask, callback: () => void): void {
    if (!this.#draining) return void callback();
    task.resume();
    this.#deferred.add(() => {
      this.#toSuspend.add(task);
      callback();
    });
  }

  post(task: ReplTask, deliver: GuestEvent["deliver"]): void {
    task.resume();
    this.#events.add({ task, deliver });
    this.drainFor(task);
  }

  /** Runs the jobs that a task queued, and then lets it wait or end. */
  drainFor(task: ReplTask): void {
    this.#toSuspend.add(task);
    if (!task.ended) this.#payer = task;
    this.#drainSoon();
  }

  othersWait(task: ReplTask): boolean {
    // Not the turn: it may well be waiting for this very task.
    for (const other of this.#live.values()) {
      if (other !== task && other.awaited.size > 0 && !this.#infos.get(other)?.isTurn) return true;
    }
    return false;
  }

  onEnd(task: ReplTask, error: Error | undefined): void {
    const info = this.#infos.get(task);
    if (!info) return;
    this.#live.delete(info.id);
    this.#toSuspend.delete(task);
    this.notices.push(["endTask", info.id, error !== undefined]);
    if (error && error !== TURN_ENDED) this.limiter.runs.interrupt(task, error);
    if (this.#whenIdle.length > 0) this.#drainSoon();
  }

  #drainSoon(): void {
    if (this.#draining) return;
    this.#draining = true;
    queueMicrotask(() => void this.#drain());
  }

  async #drain(): Promise<void> {
    const cleaner: { task?: ReplTask } = {};
    // Code may be running already, for another agent that has called one of this one's functions.
    const mustCompute = () => this.#calls.length > 0 || this.hasWork || this.limiter.runs.task !== undefined;
    while (mustCompute() || this.#deferred.size > 0) {
      const pause = yieldIfBusy();
      if (pause) await pause;
      if (mustCompute()) {
        const { chance } = this.#calls[0]?.caller ?? this.#liveOr(this.#payer)?.caller ?? NO_CALLER;
        await this.tenant.run(this.#step(cleaner), chance);
        continue;
      }
      const [callback] = this.#deferred;
      if (callback && this.#deferred.delete(callback)) callback();
    }
    this.#draining = false;
    this.#payer = undefined;
    for (const task of this.#toSuspend) {
      this.#toSuspend.delete(task);
      task.suspend();
    }
    for (const callback of this.#whenIdle.splice(0)) callback();
  }

  #createEndedTask(): ReplTask {
    const task = new ReplTask(NO_CALLER, CLEAN_UP_MS, { othersWait: () => false, onEnd() {} });
    task.end(TURN_ENDED);
    return task;
  }

  #liveOr(task: ReplTask | undefined): ReplTask | undefined {
    return task && !task.ended ? task : this.#live.values().next().value;
  }

  *#step(cleaner: { task?: ReplTask }): Computation<void> {
    try {
      yield* this.limiter.prepare();
      const call = this.#calls.shift();
      if (call) yield* call.computation;
      else if (!this.limiter.hasJobs) yield* this.#nextEvent();
      else {
        if (this.#live.size === 0) cleaner.task ??= this.#createEndedTask();
        const task = this.#liveOr(this.#payer) ?? (cleaner.task as ReplTask);
        this.#toSuspend.add(task);
        yield* this.send(task, "resume", undefined, { runsJobs: true });
      }
    } catch {
      // The task that was stopped has ended with the reason.
    }
  }

  *#nextEvent(): Computation<void> {
    const event = this.#events.values().next().value;
    if (!event) return;
    this.#events.delete(event);
    const task = this.#liveOr(event.task);
    if (!task) return void this.#backlog.push(event);
    this.drainFor(task);
    yield* event.deliver(task);
  }
}
