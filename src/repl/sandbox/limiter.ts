import { type Chance, usesLanguageV1 } from "../../core/repl.js";
import { MemoryLimitError, messageOf, ReplError } from "../../values/errors.js";
import { drawBytes } from "../chance.js";
import type { ReplTask } from "../task.js";
import type { Computation, Tenant } from "../tenant.js";
import type { EngineClient, EngineProvider, SandboxEngine } from "./engine.js";
import { MemoryShare } from "./memory-share.js";
import { type EngineCommand, type EngineOutcome, FRAME, ORDER, type RequestHeader, splitHeader } from "./protocol.js";
import { RunStack } from "./run-stack.js";
import { timeZoneOffset } from "./time-zone.js";

export interface LimiterSetup {
  readonly engines: EngineProvider;
  readonly tenant: Tenant;
  readonly memoryBytes: number;
  readonly totalBytes: number;
}

interface LimiterOwner {
  ask(request: string): string | Computation<string>;
  print(text: string, task: number): void;
  /** The variables that may be deleted to free memory. */
  newVariables(): readonly string[];
  /** Called once those have been deleted. */
  variablesDropped(): void;
  /** The engine is back at its snapshot or, if `isLost`, has gone. No task that was running can go on. */
  rolledBack(reason: Error, isLost: boolean): void;
}

/** What to run: a message for the guest runtime, with the parts of a command that are not about limits. */
export interface GuestWork extends Pick<EngineCommand, "notices" | "cell" | "runsJobs"> {
  readonly message: string;
}

const engineFailure = (cause: unknown) => new ReplError(`The engine failed: ${messageOf(cause)}`, { cause });
const closedError = () => new ReplError("This REPL has been closed.");
const randomWord = () => Math.floor(Math.random() * 2 ** 32);
const isClockFaked = () => !Function.prototype.toString.call(Date.now).includes("[native code]");

/** Runs guest code within its limits, and restores the heap snapshot when an interrupt is not enough. */
export class EngineLimiter {
  readonly engine: SandboxEngine;
  readonly memory: MemoryShare;
  readonly runs: RunStack;
  isOpen = true;
  /** Why the engine has gone, if it was not closed. */
  #loss: Error | undefined;
  #hasJobs = false;
  #sawRejection = false;
  /** Otherwise every engine loaded from one snapshot would repeat the same `Math.random`. */
  #seed: EngineCommand["seed"] = [randomWord(), randomWord()];

  constructor(
    { engines, tenant, memoryBytes, totalBytes }: LimiterSetup,
    private readonly owner: LimiterOwner,
  ) {
    this.memory = new MemoryShare(tenant, memoryBytes, totalBytes);
    this.runs = new RunStack(tenant);
    const onLost = (reason: string) => this.lose(new ReplError(`The engine failed: ${reason}`));
    this.engine = engines.create({ tenant, memoryBytes, totalBytes, onLost });
  }

  get hasJobs(): boolean {
    return this.isOpen && this.#hasJobs;
  }

  /** Whether a promise may have been rejected with no handler since this was last asked. */
  takeRejections(): boolean {
    const seen = this.#sawRejection;
    this.#sawRejection = false;
    return seen;
  }

  /** Sets `Math.random` for a task that is about to start. */
  seed(chance: Chance | undefined): void {
    const bytes = chance && drawBytes(8, chance);
    if (bytes) this.#seed = [bytes.readUInt32LE(0), bytes.readUInt32LE(4)];
  }

  /** Only while no guest code is running. The engine makes the copy in the background. */
  takeSnapshot(): void {
    if (this.isOpen) this.engine.snapshots?.take();
    this.runs.resetHeapWatch();
  }

  /** Restores the snapshot. Only while no guest code is running. */
  rollBack(reason: Error): void {
    if (!this.engine.snapshots) return void this.lose(reason);
    this.engine.snapshots.restore();
    this.runs.broken = undefined;
    this.runs.resetHeapWatch();
    this.#hasJobs = false;
    this.#seed = [randomWord(), randomWord()];
    this.owner.rolledBack(reason, false);
  }

  close(): void {
    this.isOpen = false;
    this.memory.heldBytes = 0;
    if (this.runs.task) this.runs.broken ??= closedError();
    else this.engine.close();
  }

  /** The invoke has ended, but the host may still call its functions. */
  closeWhenCollected(): void {
    this.memory.outliveInvoke(this.engine.traits.weightBytes);
  }

  /** Waits until code can start at once. */
  *prepare(): Computation<void> {
    if (!this.isOpen || this.runs.task) return;
    this.memory.reclaim();
    yield* this.engine.prepare();
  }

  /**
   * Runs guest code on a task's time, and returns its answer, parsed. `describe` is on that time too. If the code has
   * to be stopped, the task ends with the error that this throws.
   */
  *run(task: ReplTask, describe: () => GuestWork): Computation<unknown> {
    yield* this.prepare();
    const { runs } = this;
    if (!this.isOpen || runs.broken) throw runs.broken ?? this.#loss ?? closedError();
    const run = runs.push(task);
    let failure: Error;
    let outcome: EngineOutcome | undefined;
    try {
      const { message, ...work } = describe();
      let answer: string;
      [outcome, answer] = yield* this.#send(work, message);
      if (outcome.status === "done" && !run.stop && !runs.broken) return JSON.parse(answer);
      failure = runs.broken ?? run.stop?.error ?? this.#failureOf(outcome);
      if (!outcome.broken && !runs.broken && runs.depth === 1) {
        runs.stop(failure);
        const cleansUp = failure instanceof MemoryLimitError ? "memory" : "jobs";
        [outcome] = yield* this.#send({ cleansUp, newVariables: this.owner.newVariables() }, "");
        if (outcome.dropsVariables && !outcome.broken) this.owner.variablesDropped();
      }
      if (outcome.broken) runs.broken = failure;
    } catch (thrown) {
      // Agent code has made the guest runtime's answer unreadable.
      failure = runs.broken = engineFailure(thrown);
    } finally {
      runs.pop();
    }
    if (runs.broken && runs.depth === 0) {
      if (!this.isOpen) this.close();
      else if (outcome?.lost) this.lose(failure);
      else this.rollBack(failure);
    }
    task.end(failure);
    throw failure;
  }

  *#send(work: Partial<EngineCommand>, message: string) {
    const { engine, memory, runs } = this;
    const command: EngineCommand = {
      repl: engine.id,
      limitBytes: memory.nextLimit(),
      seed: this.#seed,
      asksForTime: runs.task?.caller.chance !== undefined || isClockFaked(),
      timeZone: process.env.TZ,
      usesLanguageV1: usesLanguageV1(runs.task?.caller.chance) || undefined,
      ...work,
    };
    this.#seed = undefined;
    const result = yield* engine.run(command, message, this.#client);
    const [{ hasJobs, sawRejection = false, heldBytes = 0 }] = result;
    this.#hasJobs = hasJobs;
    this.#sawRejection ||= sawRejection;
    if (this.isOpen) memory.heldBytes = heldBytes;
    return result;
  }

  readonly #client: EngineClient = {
    serve: (kind, request) => this.#orBreak(() => this.#serve(kind, request.toString()), ""),
    order: () => this.#orBreak(() => this.runs.order(), ORDER.unwind),
    waitFor: (channel, reply) => this.runs.waitFor(channel, reply),
    stopForMemory: () => this.runs.stop(this.memory.error()),
  };

  /** A hook's clock may throw, for example. The engine must get an answer all the same, or it would never end. */
  #orBreak<T>(answer: () => T, otherwise: T): T {
    try {
      return answer();
    } catch (error) {
      this.runs.broken ??= engineFailure(error);
      return otherwise;
    }
  }

  #serve(kind: string, request: string): string | Computation<string> {
    const [[bytes, hasJobs], text] = splitHeader<RequestHeader>(request);
    this.#hasJobs = hasJobs;
    if (this.runs.broken || (bytes > 0 && !this.#admit(bytes))) return "";
    if (kind === FRAME.ask) return this.owner.ask(text);
    if (kind === FRAME.now) return String(this.runs.task?.caller.chance?.now() ?? Date.now());
    if (kind === FRAME.timeZoneOffset) return String(timeZoneOffset(Number(text)));
    if (kind === FRAME.print) this.owner.print(text.slice(text.indexOf(" ") + 1), Number.parseInt(text, 10));
    return "ok";
  }

  /** Checks that the host has room for a message, and stops the code if not. */
  #admit(bytes: number): boolean {
    const task = this.runs.task as ReplTask;
    try {
      task.caller.checkMemory?.(bytes);
      return true;
    } catch (error) {
      // Ending a task that has ended already would not interrupt it.
      this.runs.interrupt(task, error as Error);
      task.end(error as Error);
      return false;
    }
  }

  #failureOf({ status, reason }: EngineOutcome): Error {
    // No stop was pending, and the guest runtime catches every error that it has the memory to report.
    if (status === "aborted" || status === "outOfMemory") return this.memory.error();
    if (status === "tooDeep") return new RangeError("The code or its data is nested too deeply.");
    return new ReplError(`The engine failed: ${reason}`);
  }

  /** Gives up the heap, so that the next turn starts afresh. */
  lose(reason: Error): void {
    if (!this.isOpen) return;
    this.#loss = reason;
    this.close();
    this.owner.rolledBack(reason, true);
  }
}
