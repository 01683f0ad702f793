import type { Chance } from "../../core/repl.js";
import { MemoryLimitError, messageOf, ReplError } from "../../values/errors.js";
import { performance } from "../../values/real-time.js";
import { formatCount } from "../../values/text.js";
import { drawBytes } from "../chance.js";
import type { Task } from "../task.js";
import { type Engine, type EngineHost, OutOfMemory, SEED_BYTES, Uncaught } from "./engine.js";
import { HeapWatch } from "./heap-watch.js";
import type { Pool } from "./pool.js";
import { Seat } from "./seat.js";

/** An unbroken run of guest code. Host code that it calls may start another. */
interface Stretch {
  readonly task: Task;
  /** On the guest's clock. */
  readonly start: number;
  readonly began: number;
  hostCalls: number;
  stop?: { readonly error: Error; readonly at: number };
}

interface MachineOwner extends Omit<EngineHost, "admit" | "now" | "rejection" | "shouldStop"> {
  /** The engine is back at its snapshot, and no task that was running can go on. */
  rolledBack(reason: Error): void;
}

const MEGABYTE = 2 ** 20;
const MAX_NESTING = 100;
/** Host calls are free, but an endless loop of them would never let a signal through. */
const BLOCKING = { calls: 1000, ms: 60_000 };

/** Runs guest code within its limits, and puts the engine back to a snapshot when it cannot be stopped gently. */
export class Machine {
  readonly #seat: Seat;
  readonly #stack: Stretch[] = [];
  readonly #heap = new HeapWatch();
  /** Why the engine cannot be used again. */
  #broken: Error | undefined;
  /** Time in guest code and in the runtime's work for it, up to `#runningSince`. */
  #clock = 0;
  #runningSince: number | undefined;
  #sawRejection = false;

  constructor(
    pool: Pool,
    readonly memoryBytes: number,
    private readonly owner: MachineOwner,
  ) {
    const guarded =
      <Args extends unknown[], T>(serve: (...args: Args) => T) =>
      (...args: Args) => {
        const answer = serve(...args);
        if (this.#broken) throw this.#broken;
        if (this.#check()) this.#seat.engine?.pollSoon();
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
      shouldStop: () => this.#poll(),
    };
    this.#seat = new Seat(pool, host, () => this.#stack.length > 0);
    this.#restore();
  }

  get running(): Task | undefined {
    return this.#stack.at(-1)?.task;
  }

  get isOpen(): boolean {
    return this.#seat.engine !== undefined;
  }

  get hasJobs(): boolean {
    return this.#seat.hasJobs;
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

  /** The collector would scan all the rows that were read so far, again and again, and find nothing. */
  postponeCollection(bytes: number): void {
    const engine = this.#seat.engine as Engine;
    const threshold = Math.min(engine.allocatedBytes + bytes, this.memoryBytes / 2);
    if (threshold > engine.c.qjs_get_gc_threshold()) engine.c.qjs_set_gc_threshold(threshold);
  }

  /** Sets `Math.random` for a task that is about to start. */
  seed(chance: Chance | undefined): void {
    if (chance) this.#seat.engine?.seed(drawBytes(SEED_BYTES, chance));
  }

  /** Only between stretches. */
  takeSnapshot(): void {
    this.#seat.takeSnapshot();
    this.#limitMemory(this.#seat.engine as Engine);
    this.#heap.reset(performance.now());
  }

  close(): void {
    this.#seat.close();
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
  interrupt(task: Task, error: Error): void {
    const from = this.#stack.findIndex((stretch) => stretch.task === task);
    for (const stretch of from < 0 ? [] : this.#stack.slice(from)) stretch.stop ??= { error, at: performance.now() };
  }

  /** Whether the running code must stop here, where it is between two steps and so needs no grace. */
  stopsBetweenSteps(): boolean {
    return this.#check(false);
  }

  /** Goes back to the snapshot, as a turn that is being repeated did. Only between stretches. */
  rollBack(reason: Error): void {
    this.#restore();
    this.owner.rolledBack(reason);
  }

  /** Runs guest code on a task's time. If it has to be stopped, the task ends with the error that this throws. */
  run<T>(task: Task, work: (engine: Engine) => T): T {
    const { engine } = this.#seat;
    if (!engine || this.#broken) throw this.#broken ?? new ReplError("This REPL has been closed.");
    if (this.#stack.length >= MAX_NESTING) throw new RangeError("Maximum call stack size exceeded");
    task.wake();
    const wasRunning = this.#setClock(true);
    const start = this.#now();
    const stretch: Stretch = { task, start, began: performance.now(), hostCalls: 0 };
    this.#stack.push(stretch);
    let failure: Error;
    try {
      const result = work(engine);
      this.#seat.used();
      if (!stretch.stop) return result;
      failure = this.#cleanUp(stretch, engine, new Uncaught());
    } catch (thrown) {
      failure = this.#cleanUp(stretch, engine, thrown);
    } finally {
      this.#stack.pop();
      task.spentMs += this.#now() - start;
      this.#setClock(wasRunning);
    }
    if (this.#broken && this.#stack.length === 0) this.rollBack(failure);
    task.end(failure);
    throw failure;
  }

  #admit(bytes: number): boolean {
    const task = this.running;
    try {
      task?.caller.checkMemory?.(bytes);
      return true;
    } catch (error) {
      // Ending a task that has ended already would not interrupt it.
      this.interrupt(task as Task, error as Error);
      task?.end(error as Error);
      this.#seat.engine?.pollSoon();
      return false;
    }
  }

  /** Gives the reason why a stretch failed, and finds out whether the engine is still of use. */
  #cleanUp(stretch: Stretch, engine: Engine, thrown: unknown): Error {
    const failure = this.#broken ?? stretch.stop?.error ?? this.#explain(thrown);
    try {
      if (!(thrown instanceof Uncaught) || this.#broken) throw thrown;
      if (this.#stack.length > 1) return failure;
      // Each job that is left is interrupted at its first step.
      stretch.stop ??= { error: failure, at: performance.now() };
      while (engine.hasJobs) engine.dropJob();
      if (failure instanceof MemoryLimitError && this.#isFull(engine)) throw failure;
    } catch {
      this.#broken = failure;
    }
    return failure;
  }

  #isFull(engine: Engine): boolean {
    engine.c.qjs_run_gc();
    return engine.allocatedBytes > 0.75 * this.memoryBytes;
  }

  #explain(thrown: unknown): Error {
    if (thrown instanceof Uncaught || thrown instanceof OutOfMemory) return this.outOfMemory();
    if (thrown instanceof RangeError) return new RangeError("The code or its data is nested too deeply.");
    return new ReplError(`The engine failed: ${messageOf(thrown)}`, { cause: thrown });
  }

  #restore(): void {
    this.#broken = undefined;
    const engine = this.#seat.restore();
    // Otherwise every engine made from one image would repeat the same Math.random.
    engine.seed(new Uint8Array(SEED_BYTES).map(() => 256 * Math.random()));
    this.#limitMemory(engine);
    this.#heap.reset(performance.now());
  }

  /** A full heap gets a little more room, or the code that would free it could not even be compiled. */
  #limitMemory(engine: Engine): void {
    const headroom = Math.min(engine.allocatedBytes + MEGABYTE, this.memoryBytes + 16 * MEGABYTE);
    engine.c.qjs_set_memory_limit(Math.max(this.memoryBytes, headroom));
  }

  /** Whether the innermost stretch must stop. Once it must, that stays so. */
  #check(withGrace = true): boolean {
    const top = this.#stack.at(-1);
    if (!top || top.stop) return top !== undefined;
    const at = performance.now();
    const blocking = top.hostCalls > BLOCKING.calls && at - top.began > Math.max(BLOCKING.ms, top.task.limitMs);
    if (blocking || this.#isOverdue(this.#now(at), withGrace)) top.stop = { error: top.task.outOfTime(), at };
    else if (top.hostCalls > 0 && this.#heap.inDanger(at)) {
      this.#broken = new MemoryLimitError("The code was stopped, because it holds too much of the host's memory.");
      throw this.#broken;
    }
    return top.stop !== undefined;
  }

  /** A stretch must also stop when one that it runs within is out of time. */
  #isOverdue(now: number, withGrace: boolean): boolean {
    for (const { task, start } of this.#stack) {
      if (task.isOverdue(now - start - (withGrace ? task.graceMs : 0))) return true;
    }
    return false;
  }

  #poll(): boolean {
    if (!this.#check()) return false;
    const { task, stop } = this.#stack.at(-1) as Required<Stretch>;
    // One long built-in call never looks at the answer, so after a while the engine is torn out of it.
    if (performance.now() - stop.at > 200 + Math.min(task.limitMs, 2000) / 2) throw stop.error;
    return true;
  }

  #now(at = performance.now()): number {
    return this.#runningSince === undefined ? this.#clock : this.#clock + at - this.#runningSince;
  }

  /** Gives whether it was running. */
  #setClock(running: boolean): boolean {
    const was = this.#runningSince !== undefined;
    const at = performance.now();
    this.#clock = this.#now(at);
    this.#runningSince = running ? at : undefined;
    return was;
  }
}
