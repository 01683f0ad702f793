import { markError } from "../../core/mark-error.js";
import { type Caller, type CellResult, usesLanguageV1 } from "../../core/repl.js";
import { yieldIfBusy } from "../../core/yield-if-busy.js";
import { queueMicrotask } from "../../values/real-time.js";
import type { CallbackGuard } from "../callbacks.js";
import { beginWait } from "../chance.js";
import { define } from "../channel/wire.js";
import type { OpenIterators } from "../iterators/open-iterators.js";
import type { Membrane } from "../membrane/membrane.js";
import { asError, printNote, unhandledNote } from "../outcome.js";
import type { ReplSettings } from "../settings.js";
import { isAtLimit, StepCounter } from "../steps.js";
import { ReplTask, type TaskOwner, TURN_ENDED } from "../task.js";
import type { Computation } from "../tenant.js";
import { CopiedList } from "./encoding.js";
import type { Interpreter } from "./interpreter.js";

/** As much of `PythonRealm` as a job uses. */
export interface JobRealm {
  readonly python: Interpreter;
  readonly membrane: Membrane<number>;
  readonly settings: ReplSettings;
  readonly callbacks: CallbackGuard;
  readonly iterators: OpenIterators;
  readonly jobs: Map<number, PythonJob>;
  /** The running turn's counter, if that turn is recorded. */
  steps: StepCounter | undefined;
  /** Runs one of the operations in `guest/entry.py` for a job. Throws what that raised, or why it was stopped. */
  enter(operation: string, values: readonly unknown[], job: PythonJob): Computation<unknown>;
  /** Like `enter`, but for no job, and ignores failures: the next turn reports a crash. */
  housekeep(operation: string, values: readonly unknown[], jobId?: number): Computation<unknown>;
}

/** What Python reports after a slice of a job. `more` says that it has callbacks ready to run. */
type JobProgress = [
  more: boolean,
  outcome: "return" | "throw" | "error" | "done" | null,
  value: unknown,
  trace: string | null,
];

const MAX_UNHANDLED = 100;
/** Promises that some Python code has awaited, so that their rejections do not count as unhandled. */
const awaited = new WeakSet<object>();
let lastId = 0;

/** Drives one turn, or one call from the host into the agent's code, through Python's event loop. */
export class PythonJob implements TaskOwner {
  readonly id = ++lastId;
  readonly task: ReplTask;
  /** Whether Python's event loop holds anything for this job. */
  usesLoop = false;
  /** The agent's lines at which the job last failed or was stopped. */
  trace: string | undefined;
  #events: unknown[][] = [];
  #scheduled = false;
  /** Whether its code is running or queued in a process. `#advance` schedules the next slice when that ends. */
  #running = false;
  #hasMore = false;
  readonly #deferred: (() => void)[] = [];
  #result: CellResult = { kind: "continue" };
  #settle: ((result: CellResult) => void) | undefined;
  /** Set once the code has passed its memory limit. `dueAt` is by the interpreter's clock. */
  #memoryStop: { readonly error: Error; readonly dueAt: number } | undefined;
  readonly #rejections = new Map<object, unknown>();
  readonly #crash = (failure: Error) => this.task.end(failure);

  constructor(
    private readonly realm: JobRealm,
    caller: Caller,
    limitMs: number,
    private readonly isTurn: boolean,
  ) {
    this.task = new ReplTask(caller, limitMs, this);
    realm.jobs.set(this.id, this);
    realm.python.crashListeners.add(this.#crash);
    this.task.endOnCancel();
  }

  /** Settles once the turn is over, with all that it started. */
  async runCell(code: string, turn: number): Promise<CellResult> {
    const steps = StepCounter.of(this.task);
    this.realm.steps = steps;
    this.realm.callbacks.turn = this.task;
    const result = await new Promise<CellResult>((resolve) => {
      this.#settle = resolve;
      this.#start("exec", () => [code, turn, steps !== undefined, usesLanguageV1(this.task.caller.chance)]);
    });
    this.realm.steps = undefined;
    this.realm.iterators.afterTurn(this.task, result);
    const { python } = this.realm;
    const recorded = this.task.caller.chance?.stop;
    if (recorded?.undone) python.kill();
    if (!steps || !(isAtLimit(result) || recorded?.undone)) return result;
    const left = await python.run(this.realm.housekeep("stepsLeft", []));
    if (typeof left !== "number") return python.isRemote ? { ...result, stoppedAt: { undone: true } } : result;
    steps.refund(left);
    return { ...result, stoppedAt: { steps: steps.taken } };
  }

  /** Uses an agent's function or object for the host. Returns the result, or a promise of it if the code is async. */
  *callExport(values: readonly unknown[]): Computation<unknown> {
    let answer: unknown[] | undefined;
    try {
      answer = (yield* this.realm.enter("callExport", values, this)) as unknown[];
    } finally {
      this.task.bodyDone = answer?.length !== 0;
      if (this.task.bodyDone) this.#suspendIfIdle();
    }
    if (answer.length > 0) return answer[0];
    const promise = new Promise((resolve, reject) => {
      this.#settle = (result) => (result.kind === "return" ? resolve(result.value) : reject(result.error));
    });
    // Agent code must not be able to end the process with a rejection that the host never looks at.
    promise.catch(() => {});
    this.schedule();
    return promise;
  }

  schedule(): void {
    this.#hasMore ||= this.#running;
    if (this.#scheduled || this.#running || this.task.ended) return;
    this.#scheduled = true;
    this.task.resume();
    Promise.resolve(yieldIfBusy()).then(() => {
      this.#scheduled = false;
      if (!this.task.ended) this.#start("runSlice", () => [this.#takeEvents()]);
    });
  }

  #takeEvents(): CopiedList {
    // How many arrive while a process computes depends on its speed, and a replay must group them in the same way.
    const count = this.realm.python.isRemote && this.task.caller.chance ? 1 : Infinity;
    const events = this.#events.splice(0, count);
    this.#hasMore = this.#events.length > 0;
    return new CopiedList(events.map((item) => new CopiedList(item)));
  }

  /** A turn that is recorded gets a moment to finish its step, since a replay can stop only between two. */
  outOfMemory(error: Error, canWait: boolean): void {
    // A replayed turn is stopped at its recorded step, which it may reach with a little more memory.
    if (this.task.isBehind()) return;
    const now = this.realm.python.now();
    this.#memoryStop ??= { error, dueAt: now + this.task.graceMs };
    if (!canWait || now >= this.#memoryStop.dueAt) this.task.end(error);
  }

  betweenSteps(): void {
    if (this.#memoryStop) this.task.end(this.#memoryStop.error);
  }

  setTimer(id: number, ms: number): void {
    this.task.setTimer(id, ms, false, () => this.#post("timer", id));
  }

  clearTimer(id: number): void {
    if (this.task.clearTimer(id)) this.schedule();
  }

  /** Keeps the job open until this promise, which a call returned, has settled. */
  watch(promise: Promise<unknown>): void {
    const { passedCopies } = this.realm.membrane;
    this.task.awaited.add(promise);
    promise
      .then(
        (value) => {
          passedCopies.settled(promise, value);
          this.realm.iterators.onFulfilled(this.task, promise, value);
        },
        (reason: unknown) => {
          passedCopies.settled(promise, undefined);
          if (!awaited.has(promise) && this.#rejections.size < MAX_UNHANDLED) this.#rejections.set(promise, reason);
        },
      )
      .then(() => {
        if (this.task.awaited.delete(promise)) this.#suspendIfIdle();
      });
  }

  await(value: unknown, future: number): void {
    const wait = {};
    const inOrder = beginWait(this.task.caller.chance);
    const deliver = (kind: string, outcome: unknown) =>
      this.task.whenReady(() =>
        inOrder(() => {
          this.task.awaited.delete(wait);
          this.#post(kind, future, outcome);
        }),
      );
    awaited.add(Object(value));
    this.task.awaited.add(wait);
    Promise.resolve(value).then(
      (result) => deliver("value", result),
      (reason) => {
        markError(this.task.caller, reason, true);
        deliver("error", asError(reason, this.realm.settings, this.task.caller));
      },
    );
  }

  #post(...item: unknown[]): void {
    this.#events.push(item);
    this.schedule();
  }

  #suspendIfIdle(): void {
    if (!this.#scheduled && !this.#running) this.task.suspend();
  }

  #start(operation: string, values: () => readonly unknown[]): void {
    const { python } = this.realm;
    this.#running = python.isRemote;
    void python.run(this.#advance(operation, values), this.task.caller.chance);
  }

  *#advance(operation: string, values: () => readonly unknown[]): Computation<void> {
    let progress: JobProgress = [false, null, undefined, null];
    try {
      if (!this.task.ended) progress = (yield* this.realm.enter(operation, values(), this)) as JobProgress;
    } catch (thrown) {
      // The code was stopped, or what it returned could not be copied.
      progress = [false, "error", thrown, this.trace ?? null];
    }
    const [more, outcome, value, trace] = progress;
    this.#running = false;
    if (this.task.ended) return;
    if (outcome) this.#finish(outcome, value, trace ?? undefined);
    if (more || this.#hasMore) this.schedule();
    else this.#suspendIfIdle();
    for (const callback of this.#deferred.splice(0)) callback();
  }

  /** A timer that the code cancels while it computes never fires, and so is not recorded either. */
  whenReady(_task: ReplTask, callback: () => void): void {
    if (this.#running) this.#deferred.push(callback);
    else callback();
  }

  #finish(outcome: JobProgress[1], value: unknown, trace: string | undefined): void {
    this.task.bodyDone = true;
    if (outcome === "done") return;
    if (outcome === "return") this.#result = { kind: "return", value };
    else {
      const error = asError(value, this.realm.settings, this.task.caller);
      const final = outcome === "throw" && this.realm.settings.allowThrow;
      const bare = error.stack === `${error.name}: ${error.message}`;
      if (bare && trace) define(error, "stack", `${error.stack}\n${trace}`, false);
      this.#result = { kind: final ? "throw" : "continue", error, trace };
    }
    if (this.isTurn) this.task.end(TURN_ENDED);
    else this.#settle?.(this.#result);
  }

  othersWait(): boolean {
    // Not the turn: it may well be waiting for this very job.
    return [...this.realm.jobs.values()].some((job) => job !== this && !job.isTurn && job.task.awaited.size > 0);
  }

  onEnd(_task: ReplTask, error: Error | undefined): void {
    this.realm.jobs.delete(this.id);
    this.realm.python.crashListeners.delete(this.#crash);
    // Python may be on the stack right now.
    queueMicrotask(() => {
      if (this.usesLoop || this.#running) void this.realm.python.run(this.#endInPython(error), this.task.caller.chance);
      else this.#report(error, []);
    });
  }

  *#endInPython(error: Error | undefined): Computation<void> {
    const unhandled = this.usesLoop ? yield* this.realm.housekeep("end", [error !== undefined], this.id) : undefined;
    this.#report(error, (unhandled ?? []) as unknown[][]);
  }

  #report(error: Error | undefined, unhandled: readonly unknown[][]): void {
    const neverAwaited = [...this.#rejections].filter(([promise]) => !awaited.has(promise));
    for (const [reason, trace] of [...neverAwaited.map(([, why]) => [why]), ...unhandled]) {
      const note = unhandledNote(asError(reason, this.realm.settings), (trace as string | null) ?? undefined);
      printNote(this.task.caller, note);
    }
    this.#settle?.(error && error !== TURN_ENDED ? { kind: "continue", error, trace: this.trace } : this.#result);
  }
}
