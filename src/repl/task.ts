import type { Caller } from "../core/repl.js";
import { CancelledError, TimeLimitError } from "../values/errors.js";
import { MAX_TIMER_MS } from "../values/options.js";
import { clearTimeout, performance, type RealTimer, setInterval, setTimeout } from "../values/real-time.js";
import { formatCount } from "../values/text.js";
import { beginWait } from "./chance.js";
import { printNote } from "./outcome.js";
import { seconds } from "./settings.js";

const MAX_TIMERS = 100_000;
/** A replayed turn that is behind its record gets more time in pieces, up to `factor` times its limit. */
const OVERTIME = { pieceMs: 50, factor: 10, minMs: 5_000 };

/** Why the rest of a turn is cancelled after its `return` or its error. */
export const TURN_ENDED = new CancelledError("The turn that started this has ended.");

/** For work of the runtime's own, which no invoke waits for and whose output nobody reads. */
export const NO_CALLER: Caller = { busy: false, print() {}, run: (code) => code(), onCancel: () => () => {} };

interface TaskTimer {
  readonly handle: RealTimer;
  /** Absent for an interval, which holds no turn open. */
  readonly due?: number;
}

export interface TaskOwner {
  /** Whether another task of the REPL waits for the host, and so may yet resume this task. */
  othersWait(task: ReplTask): boolean;
  /** For an owner whose code runs off the host's thread: calls back once that code has nothing else to do. */
  whenReady?(task: ReplTask, callback: () => void): void;
  /** Called once. With an error, the code that the task left suspended must never run. */
  onEnd(task: ReplTask, error: Error | undefined): void;
}

/** One turn, or one call of a function that the agent wrote: its time, its timers, and when it is over. */
export class ReplTask {
  /** The host's promises that the task waits for. */
  readonly awaited = new Set<unknown>();
  spentMs = 0;
  /** The cell or function has run to its end. Only the timers and calls that it started are left. */
  bodyDone = false;
  ended = false;
  error: Error | undefined;
  /** Whether the task was still waiting for something when it ended. */
  leftWorkRunning = false;
  /** How far past its limit the code may run to reach a point at which a replay can stop too. */
  graceMs = 0;
  /** Whether the task replays a turn that got further than this, perhaps on a faster machine. */
  isBehind = (): boolean => false;
  #overtimeMs = 0;
  readonly #timers = new Map<unknown, TaskTimer>();
  /** Set while the task is suspended. `since` is absent if the wait does not count against its time. */
  #suspension: { readonly since?: number; until: number; readonly handle: RealTimer } | undefined;
  #unsubscribe: (() => void) | undefined;
  readonly #afterEnd: (() => void)[] = [];

  constructor(
    readonly caller: Caller,
    readonly limitMs: number,
    private readonly owner: TaskOwner,
  ) {}

  /** From now on the task ends when its caller is cancelled. */
  endOnCancel(): this {
    this.#unsubscribe = this.caller.onCancel((reason) => this.end(reason));
    return this;
  }

  /** Calls back when the task ends, or at once if it has ended. */
  afterEnd(callback: () => void): void {
    if (this.ended) callback();
    else this.#afterEnd.push(callback);
  }

  get leftMs(): number {
    return this.limitMs + this.#overtimeMs - this.spentMs;
  }

  /** Whether the time is up, counting `runningMs` that have not been added to `spentMs` yet. */
  isOverdue(runningMs = 0): boolean {
    while (runningMs >= this.leftMs) {
      const maxOvertimeMs = Math.max((OVERTIME.factor - 1) * this.limitMs, OVERTIME.minMs);
      if (this.#overtimeMs >= maxOvertimeMs || !this.isBehind()) return true;
      this.#overtimeMs += OVERTIME.pieceMs;
    }
    return false;
  }

  outOfTime(doing = "computing"): TimeLimitError {
    return new TimeLimitError(`The code was stopped, still ${doing}, at its time limit of ${seconds(this.limitMs)}.`);
  }

  setTimer(id: unknown, delayMs: number, repeat: boolean, fire: () => void): void {
    if (this.ended) return;
    if (this.#timers.size >= MAX_TIMERS)
      throw new RangeError(`At most ${formatCount(MAX_TIMERS)} timers can be pending.`);
    const delay = Math.min(Math.max(delayMs || 1, 1), MAX_TIMER_MS);
    const inOrder = beginWait(this.caller.chance);
    let dueAt = performance.now() + delay;
    let isQueued = false;
    const deliver = () => {
      isQueued = false;
      if (this.#timers.has(id)) inOrder(() => (repeat ? this.#timers.has(id) : this.#timers.delete(id)) && fire());
    };
    const due = () => {
      // A timer that is late, because the host was busy or stopped, costs only the time that was asked for.
      if (this.#suspension) this.#suspension.until = Math.min(this.#suspension.until, dueAt);
      dueAt = performance.now() + delay;
      if (isQueued) return;
      isQueued = true;
      this.whenReady(deliver);
    };
    const timer = repeat ? { handle: setInterval(due, delay) } : { handle: setTimeout(due, delay), due: dueAt };
    this.#timers.set(id, timer);
  }

  /** Calls back when the task's code could take a timer or a promise's result. */
  whenReady(callback: () => void): void {
    if (this.owner.whenReady) this.owner.whenReady(this, callback);
    else callback();
  }

  clearTimer(id: unknown): boolean {
    clearTimeout(this.#timers.get(id)?.handle);
    return this.#timers.delete(id);
  }

  /** Call it before the task's code runs. It ends a suspension, and charges the time of that. */
  resume(): void {
    if (!this.#suspension) return;
    clearTimeout(this.#suspension.handle);
    const { since, until } = this.#suspension;
    if (since !== undefined) this.spentMs += Math.max(Math.min(performance.now(), until) - since, 0);
    this.#suspension = undefined;
  }

  /** Call it when the task has no code to run. The task then ends, waits for the host, or sleeps on its own time. */
  suspend(): void {
    this.resume();
    if (this.ended || (!this.bodyDone && this.awaited.size > 0)) return;
    const onlyTimers = this.bodyDone && this.awaited.size === 0;
    const nextTimer = onlyTimers ? this.#nextTimer() : 0;
    if (nextTimer === undefined) this.end();
    else if (onlyTimers && nextTimer > this.leftMs && !this.#waitsForHost()) this.#giveUp();
    else this.#armTimeout();
  }

  #armTimeout(): void {
    const free = this.#waitsForHost();
    const expire = () => {
      this.resume();
      if (this.ended) return;
      if (free || this.#waitsForHost() || (!this.bodyDone && !this.isOverdue())) this.suspend();
      else this.#giveUp();
    };
    // Nothing tells us when work elsewhere ends, so a free wait is looked at again now and then.
    const handle = setTimeout(() => this.whenReady(expire), free ? 50 : Math.max(this.leftMs, 0));
    this.#suspension = { handle, until: Infinity, since: free ? undefined : performance.now() };
  }

  #waitsForHost(): boolean {
    return this.bodyDone ? this.caller.busy : this.owner.othersWait(this);
  }

  #nextTimer(): number | undefined {
    // Timers are mostly set in the order in which they are due, and any one that fits is reason to wait.
    let soonest: number | undefined;
    for (const { due } of this.#timers.values()) {
      if (due === undefined) continue;
      soonest = Math.min(due - performance.now(), soonest ?? Infinity);
      if (soonest <= this.leftMs) break;
    }
    return soonest;
  }

  #giveUp(): void {
    const left = this.awaited.size > 0 ? "A call that was not awaited is still pending" : "Timers were cancelled";
    if (this.bodyDone) printNote(this.caller, `[${left}: the turn's time limit is ${seconds(this.limitMs)}.]\n`);
    this.end(this.bodyDone ? undefined : this.outOfTime("waiting for a timer or a promise"));
  }

  end(error?: Error): void {
    if (this.ended) return;
    this.ended = true;
    this.error = error;
    this.leftWorkRunning ||= this.awaited.size > 0 || this.#timers.size > 0;
    this.resume();
    for (const { handle } of this.#timers.values()) clearTimeout(handle);
    this.#timers.clear();
    this.#unsubscribe?.();
    for (const callback of this.#afterEnd) callback();
    this.owner.onEnd(this, error);
  }
}
