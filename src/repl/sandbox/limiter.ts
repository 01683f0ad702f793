import type { Chance } from "../../core/repl.js";
import { MemoryLimitError, messageOf, ReplError } from "../../values/errors.js";
import { performance } from "../../values/real-time.js";
import { formatCount } from "../../values/text.js";
import { drawBytes } from "../chance.js";
import { type EngineHost, EngineOutOfMemory, GuestAborted, type QuickJsEngine, SEED_BYTES } from "../quickjs/engine.js";
import { EngineSlot } from "../quickjs/engine-slot.js";
import type { EnginePool } from "../quickjs/pool.js";
import type { ReplTask } from "../task.js";
import { HeapWatch } from "./heap-watch.js";

/** An unbroken run of guest code. Host code that it calls may start a nested one. */
interface RunSlice {
  readonly task: ReplTask;
  /** On the guest's clock, which stands still while the user's code runs. */
  readonly start: number;
  readonly wallStart: number;
  hostCalls: number;
  stop?: { readonly error: Error; readonly at: number };
}

interface LimiterOwner extends Omit<EngineHost, "admit" | "now" | "rejection" | "shouldStop"> {
  /** The engine is back at its snapshot, and no task that was running can go on. */
  rolledBack(reason: Error): void;
}

const MEGABYTE = 2 ** 20;
const MAX_NESTING = 100;
/** Host calls are free, but an endless loop of them would never let a signal through. */
const MAX_BLOCKING = { calls: 1000, ms: 60_000 };

/** Runs guest code within its limits, and restores the heap snapshot when an interrupt is not enough. */
export class EngineLimiter {
  readonly #slot: EngineSlot;
  readonly #stack: RunSlice[] = [];
  readonly #heap = new HeapWatch();
  /** Set when the engine's state can no longer be trusted, until the rollback replaces the engine. */
  #broken: Error | undefined;
  /** Time in guest code and in the runtime's work for it, up to `#runningSince`. */
  #clock = 0;
  #runningSince: number | undefined;
  #sawRejection = false;

  constructor(
    pool: EnginePool,
    readonly memoryBytes: number,
    private readonly owner: LimiterOwner,
  ) {
    const guarded =
      <Args extends unknown[], T>(serve: (...args: Args) => T) =>
      (...args: Args) => {
        const answer = serve(...args);
        if (this.#broken) throw this.#broken;
        if (this.#mustStop()) this.#slot.engine?.pollSoon();
        return answer;
      };
    const { ask, quick, print, compare } = owner;
    const host: EngineHost = {
      ask: guarded(ask),
      quick: guarded(quick),
      print: guarded(print),
      compare: guarded(compare),
      admit: (bytes) => this.#admit(bytes),
      now: () => this.running?.caller.chance?.now() ?? Date.now(),
      rejection: () => {
        this.#sawRejection = true;
      },
      shouldStop: () => this.#onInterruptPoll(),
    };
    this.#slot = new EngineSlot(pool, host, () => this.#stack.length > 0);
    this.#restore();
  }

  get running(): ReplTask | undefined {
    return this.#stack.at(-1)?.task;
  }

  get isOpen(): boolean {
    return this.#slot.engine !== undefined;
  }

  get hasJobs(): boolean {
    return this.#slot.hasJobs;
  }

  /** Whether a promise was rejected with no handler since this was last asked. */
  takeRejections(): boolean {
    const seen = this.#sawRejection;
    this.#sawRejection = false;
    return seen;
  }

  outOfMemory(): MemoryLimitError {
    return new MemoryLimitError(
      `The code was stopped at its memory limit of ${formatCount(this.memoryBytes / MEGABYTE)} MB.`,
    );
  }

  /** Raises the garbage collector's threshold. While pages load, it would rescan all rows so far and free nothing. */
  postponeCollection(bytes: number): void {
    const engine = this.#slot.engine as QuickJsEngine;
    const threshold = Math.min(engine.allocatedBytes + bytes, this.memoryBytes / 2);
    if (threshold > engine.c.qjs_get_gc_threshold()) engine.c.qjs_set_gc_threshold(threshold);
  }

  /** Sets `Math.random` for a task that is about to start. */
  seed(chance: Chance | undefined): void {
    if (chance) this.#slot.engine?.seed(drawBytes(SEED_BYTES, chance));
  }

  /** Only while no guest code is running. */
  takeSnapshot(): void {
    this.#slot.takeSnapshot();
    this.#limitMemory(this.#slot.engine as QuickJsEngine);
    this.#heap.reset(performance.now());
  }

  close(): void {
    this.#slot.close();
  }

  /** Stops the clock while the user's code runs. */
  withClockPaused<T>(hostCode: () => T): T {
    const top = this.#stack.at(-1);
    if (top) top.hostCalls++;
    const wasRunning = this.#setClock(false);
    try {
      return hostCode();
    } finally {
      this.#setClock(wasRunning);
    }
  }

  /** Stops the task's code if it is on the stack. */
  interrupt(task: ReplTask, error: Error): void {
    const from = this.#stack.findIndex((slice) => slice.task === task);
    for (const slice of from < 0 ? [] : this.#stack.slice(from)) slice.stop ??= { error, at: performance.now() };
  }

  /** Whether the running code must stop now. Between two steps a replay can stop too, so no grace applies. */
  mustStopAtStep(): boolean {
    return this.#mustStop(false);
  }

  /** Restores the snapshot. Only while no guest code is running. */
  rollBack(reason: Error): void {
    this.#restore();
    this.owner.rolledBack(reason);
  }

  /** Runs guest code on a task's time. If it has to be stopped, the task ends with the error that this throws. */
  run<T>(task: ReplTask, work: (engine: QuickJsEngine) => T): T {
    const { engine } = this.#slot;
    if (!engine || this.#broken) throw this.#broken ?? new ReplError("This REPL has been closed.");
    if (this.#stack.length >= MAX_NESTING) throw new RangeError("Maximum call stack size exceeded");
    task.resume();
    const wasRunning = this.#setClock(true);
    const start = this.#now();
    const slice: RunSlice = { task, start, wallStart: performance.now(), hostCalls: 0 };
    this.#stack.push(slice);
    let failure: Error;
    try {
      const result = work(engine);
      this.#slot.markUsed();
      if (!slice.stop) return result;
      failure = this.#recover(slice, engine, new GuestAborted());
    } catch (thrown) {
      failure = this.#recover(slice, engine, thrown);
    } finally {
      this.#stack.pop();
      task.spentMs += this.#now() - start;
      this.#setClock(wasRunning);
    }
    if (this.#broken && this.#stack.length === 0) this.rollBack(failure);
    task.end(failure);
    throw failure;
  }

  /** Checks that the host has room for a message, and stops the code if not. */
  #admit(bytes: number): boolean {
    const task = this.running;
    try {
      task?.caller.checkMemory?.(bytes);
      return true;
    } catch (error) {
      // Ending a task that has ended already would not interrupt it.
      this.interrupt(task as ReplTask, error as Error);
      task?.end(error as Error);
      this.#slot.engine?.pollSoon();
      return false;
    }
  }

  /** Returns the reason why a slice failed, and sets `#broken` if the engine cannot go on. */
  #recover(slice: RunSlice, engine: QuickJsEngine, thrown: unknown): Error {
    const failure = this.#broken ?? slice.stop?.error ?? this.#toFailure(thrown);
    try {
      if (!(thrown instanceof GuestAborted) || this.#broken) throw thrown;
      if (this.#stack.length > 1) return failure;
      // Each job that is left is interrupted at its first step.
      slice.stop ??= { error: failure, at: performance.now() };
      while (engine.hasJobs) engine.dropJob();
      if (failure instanceof MemoryLimitError && this.#isFull(engine)) throw failure;
    } catch {
      this.#broken = failure;
    }
    return failure;
  }

  #isFull(engine: QuickJsEngine): boolean {
    engine.c.qjs_run_gc();
    return engine.allocatedBytes > 0.75 * this.memoryBytes;
  }

  #toFailure(thrown: unknown): Error {
    // No stop was pending, and the guest runtime catches every error that it has the memory to report.
    if (thrown instanceof GuestAborted || thrown instanceof EngineOutOfMemory) return this.outOfMemory();
    if (thrown instanceof RangeError) return new RangeError("The code or its data is nested too deeply.");
    return new ReplError(`The engine failed: ${messageOf(thrown)}`, { cause: thrown });
  }

  #restore(): void {
    this.#broken = undefined;
    const engine = this.#slot.restore();
    // Otherwise every engine loaded from one snapshot would repeat the same Math.random.
    engine.seed(new Uint8Array(SEED_BYTES).map(() => 256 * Math.random()));
    this.#limitMemory(engine);
    this.#heap.reset(performance.now());
  }

  /** A full heap gets a little more room, or the code that would free it could not even be compiled. */
  #limitMemory(engine: QuickJsEngine): void {
    const headroom = Math.min(engine.allocatedBytes + MEGABYTE, this.memoryBytes + 16 * MEGABYTE);
    engine.c.qjs_set_memory_limit(Math.max(this.memoryBytes, headroom));
  }

  /** Whether the innermost slice must stop. Once true, it stays true for that slice. */
  #mustStop(withGrace = true): boolean {
    const top = this.#stack.at(-1);
    if (!top || top.stop) return top !== undefined;
    const at = performance.now();
    const blocking =
      top.hostCalls > MAX_BLOCKING.calls && at - top.wallStart > Math.max(MAX_BLOCKING.ms, top.task.limitMs);
    if (blocking || this.#isOverdue(this.#now(at), withGrace)) top.stop = { error: top.task.outOfTime(), at };
    else if (top.hostCalls > 0 && this.#heap.inDanger(at)) {
      this.#broken = new MemoryLimitError("The code was stopped, because it holds too much of the host's memory.");
      throw this.#broken;
    }
    return top.stop !== undefined;
  }

  /** A slice must also stop when a slice that encloses it is out of time. */
  #isOverdue(now: number, withGrace: boolean): boolean {
    for (const { task, start } of this.#stack) {
      if (task.isOverdue(now - start - (withGrace ? task.graceMs : 0))) return true;
    }
    return false;
  }

  #onInterruptPoll(): boolean {
    if (!this.#mustStop()) return false;
    const { task, stop } = this.#stack.at(-1) as Required<RunSlice>;
    // A long built-in call ignores the answer, so after a while an exception unwinds the engine, which breaks it.
    if (performance.now() - stop.at > 200 + Math.min(task.limitMs, 2000) / 2) throw stop.error;
    return true;
  }

  #now(at = performance.now()): number {
    return this.#runningSince === undefined ? this.#clock : this.#clock + at - this.#runningSince;
  }

  /** Starts or pauses the guest's clock. Returns whether it was running before. */
  #setClock(running: boolean): boolean {
    const was = this.#runningSince !== undefined;
    const at = performance.now();
    this.#clock = this.#now(at);
    this.#runningSince = running ? at : undefined;
    return was;
  }
}
