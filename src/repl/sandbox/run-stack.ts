import { MemoryLimitError } from "../../values/errors.js";
import { performance } from "../../values/real-time.js";
import type { GuestChannel } from "../channel/channel.js";
import type { ReplTask } from "../task.js";
import type { Computation, Tenant } from "../tenant.js";
import { HeapWatch } from "./heap-watch.js";
import { FRAME, ORDER } from "./protocol.js";
import { type MeterState, NO_WORK, WorkMeter, type WorkTime, workMs } from "./work-meter.js";

/** An unbroken run of guest code. Host code that it calls may start a nested one. */
interface GuestRun {
  readonly task: ReplTask;
  readonly hadEnded: boolean;
  /** The meter's reading and state when the run began, and what the task had used by then. */
  readonly start: WorkTime;
  readonly stateBefore: MeterState;
  readonly usedBefore: WorkTime;
  hostCalls: number;
  /** The elapsed time of its calls of other agents' functions. */
  otherAgentsMs: number;
  /** When the host's event loop last turned, and `hostCalls` then. */
  blocking: { readonly since: number; readonly calls: number };
  stop?: { readonly error: Error; readonly at: WorkTime };
}

const MAX_NESTING = 100;
/** Host calls are free, but while the host is blocked, an endless loop of them would never let a signal through. */
const MAX_BLOCKING = { calls: 1000, ms: 60_000 };
/** Even code that gets no processor time, as in a process that alone is stopped, ends after this much elapsed time. */
const MAX_ELAPSED = { factor: 30, plusMs: 60_000, afterStopMs: 10_000 };

const usedByTask = new WeakMap<ReplTask, WorkTime>();

/** The runs of one REPL that are in progress, innermost last. It keeps their time, and decides when they must stop. */
export class RunStack {
  /** Set when the engine's state can no longer be trusted, until the rollback. */
  broken: Error | undefined;
  readonly #runs: GuestRun[] = [];
  readonly #meter = new WorkMeter();
  readonly #heap = new HeapWatch();
  #interleavings = 0;
  #cachesMayBeStale = false;

  constructor(private readonly tenant: Tenant) {}

  /** The task whose code is running. */
  get task(): ReplTask | undefined {
    return this.#runs.at(-1)?.task;
  }

  get depth(): number {
    return this.#runs.length;
  }

  push(task: ReplTask): Pick<GuestRun, "stop"> {
    if (this.depth >= MAX_NESTING) throw new RangeError("Maximum call stack size exceeded");
    task.resume();
    this.#interleavings = this.tenant.interleavings;
    this.#cachesMayBeStale = false;
    const run: GuestRun = {
      task,
      hadEnded: task.ended,
      stateBefore: this.#meter.enter("serving"),
      start: this.#meter.read(),
      usedBefore: usedByTask.get(task) ?? NO_WORK,
      hostCalls: 0,
      otherAgentsMs: 0,
      blocking: { since: performance.now(), calls: 0 },
    };
    this.#runs.push(run);
    return run;
  }

  pop(): void {
    const { task, start, usedBefore, stateBefore } = this.#runs.pop() as GuestRun;
    const used = this.#meter.read(start, usedBefore);
    usedByTask.set(task, used);
    task.spentMs += workMs(used) - workMs(usedBefore);
    this.#meter.enter(stateBefore);
  }

  /** From now on, growth of the host's heap counts against this REPL. */
  resetHeapWatch(): void {
    this.#heap.reset(performance.now());
  }

  *waitFor(channel: GuestChannel, reply: string | undefined): Computation<void> {
    this.#meter.enter("waiting");
    // On a loaded machine, waking the engine costs more than most requests, and that is not the agent's doing.
    if (reply !== undefined) channel.send(FRAME.reply, reply);
    yield channel;
    this.#meter.enter("serving");
    this.#meter.addEngineCpu(channel.takeCpuMs());
    if (this.#interleavings === this.tenant.interleavings) return;
    this.#interleavings = this.tenant.interleavings;
    this.#cachesMayBeStale = true;
    for (const run of this.#runs) run.blocking = { since: performance.now(), calls: run.hostCalls };
  }

  /** Whether other work of the host's has run in the middle of the code since this was last asked. */
  takeInterleaving(): boolean {
    const happened = this.#cachesMayBeStale;
    this.#cachesMayBeStale = false;
    return happened;
  }

  /** Stops the clock while the user's code runs. */
  withClockPaused<T>(hostCode: () => T): T {
    const before = this.#pause();
    try {
      return hostCode();
    } finally {
      this.#meter.enter(before);
    }
  }

  /** Another REPL computes for this one. That has its own limit, but an endless loop of such calls must end too. */
  *whileOtherAgentRuns<T>(computation: Computation<T>): Computation<T> {
    const top = this.#runs.at(-1);
    const before = this.#pause();
    const start = performance.now();
    this.tenant.pinnedLists.release();
    try {
      return yield* computation;
    } finally {
      this.tenant.pinnedLists.release();
      if (top) top.otherAgentsMs += performance.now() - start;
      this.#meter.enter(before);
    }
  }

  /** Stops the innermost run. */
  stop(error: Error): void {
    const top = this.#runs.at(-1);
    if (top) top.stop ??= { error, at: this.#meter.read() };
  }

  /** Stops the task's code if it is on the stack. */
  interrupt(task: ReplTask, error: Error): void {
    const from = this.#runs.findIndex((run) => run.task === task);
    for (const run of from < 0 ? [] : this.#runs.slice(from)) run.stop ??= { error, at: this.#meter.read() };
  }

  /** Whether the code must stop at this step. It gets no grace period, since a replay can stop there too. */
  mustStopAtStep(): boolean {
    return this.#mustStop(false);
  }

  order(): number {
    const top = this.#runs.at(-1) as GuestRun;
    const mustStop = this.#mustStop(true);
    if (this.broken) return ORDER.unwind;
    if (!mustStop) return top.task.ended === top.hadEnded ? ORDER.proceed : ORDER.pause;
    // A long built-in call ignores an interrupt, so after a while the engine is unwound, which breaks it.
    const since = this.#meter.read(top.stop?.at);
    const isStuck = workMs(since) > 200 + Math.min(top.task.limitMs, 2000) / 2;
    return isStuck || since.elapsedMs > MAX_ELAPSED.afterStopMs ? ORDER.unwind : ORDER.interrupt;
  }

  #pause(): MeterState {
    const top = this.#runs.at(-1);
    if (top) top.hostCalls++;
    return this.#meter.enter("paused");
  }

  /** Whether the innermost run must stop. Once true, it stays true for that run. */
  #mustStop(withGrace: boolean): boolean {
    const top = this.#runs.at(-1);
    if (!top || top.stop) return top !== undefined;
    const { task, hostCalls, blocking } = top;
    const now = performance.now();
    const isBlocking =
      hostCalls - blocking.calls > MAX_BLOCKING.calls && now - blocking.since > Math.max(MAX_BLOCKING.ms, task.limitMs);
    // A run must also stop when one that encloses it is out of time.
    if (isBlocking || this.#runs.some((run) => this.#isOverdue(run, withGrace))) this.stop(task.outOfTime());
    else if (hostCalls > 0 && this.#heap.inDanger(now)) {
      this.broken ??= new MemoryLimitError("The code was stopped, because it holds too much of the host's memory.");
    }
    return top.stop !== undefined;
  }

  #isOverdue({ task, start, usedBefore, otherAgentsMs }: GuestRun, withGrace: boolean): boolean {
    const used = this.#meter.read(start, usedBefore);
    if (used.elapsedMs + otherAgentsMs > MAX_ELAPSED.factor * task.limitMs + MAX_ELAPSED.plusMs) return true;
    return task.isOverdue(workMs(used) - workMs(usedBefore) - (withGrace ? task.graceMs : 0));
  }
}
