import { markError } from "../../core/mark-error.js";
import type { Caller, CellResult } from "../../core/repl.js";
import { yieldIfBusy } from "../../core/yield-if-busy.js";
import { queueMicrotask } from "../../values/real-time.js";
import { beginWait } from "../chance.js";
import { asError, printNote, strayNote } from "../outcome.js";
import { isAtLimit, StepCounter } from "../steps.js";
import { Task, type TaskOwner, TURN_ENDED } from "../task.js";
import { define } from "../wire.js";
import type { Realm } from "./realm.js";
import { Copied } from "./to-python.js";

type Progress = [
  more: boolean,
  outcome: "return" | "throw" | "error" | "done" | null,
  value: unknown,
  trace: string | null,
];

const MAX_STRAYS = 100;
/** Promises that some Python code has awaited, so that their rejections are no strays. */
const awaited = new WeakSet<object>();
let lastId = 0;

/** One turn, or one call that the host makes of the agent's code, as the host drives it. */
export class Job implements TaskOwner {
  readonly id = ++lastId;
  readonly task: Task;
  /** Whether Python's event loop holds anything for it. */
  usesLoop = false;
  /** The agent's lines at which it last failed or was stopped. */
  trace: string | undefined;
  #news: unknown[][] = [];
  #scheduled = false;
  #result: CellResult = { kind: "continue" };
  #settle: ((result: CellResult) => void) | undefined;
  readonly #rejections = new Map<object, unknown>();
  readonly #crash = (failure: Error) => this.task.end(failure);

  constructor(
    private readonly realm: Realm,
    caller: Caller,
    limitMs: number,
    private readonly isTurn: boolean,
  ) {
    this.task = new Task(caller, limitMs, this);
    realm.jobs.set(this.id, this);
    realm.python.dependents.add(this.#crash);
    this.task.follow();
  }

  /** Settles once the turn is over, with all that it started. */
  async runCell(code: string, turn: number): Promise<CellResult> {
    const steps = StepCounter.of(this.task);
    this.realm.steps = steps;
    this.realm.callbacks.turn = this.task;
    const result = await new Promise<CellResult>((resolve) => {
      this.#settle = resolve;
      this.#advance("exec", [code, turn, steps !== undefined]);
    });
    this.realm.steps = undefined;
    this.realm.iterators.afterTurn(this.task, result);
    const left = steps && isAtLimit(result) ? this.realm.tidy("stepsLeft", []) : undefined;
    if (!steps || typeof left !== "number") return result;
    steps.giveBack(left);
    return { ...result, stoppedAt: { steps: steps.taken } };
  }

  /** Gives the result, or a promise of it if the agent's code is async. */
  use(values: readonly unknown[]): unknown {
    let answer: unknown[] | undefined;
    try {
      answer = this.realm.enter("use", values, this) as unknown[];
    } finally {
      this.task.bodyDone = answer?.length !== 0;
      if (this.task.bodyDone) this.#rest();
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
    if (this.#scheduled || this.task.ended) return;
    this.#scheduled = true;
    this.task.wake();
    Promise.resolve(yieldIfBusy()).then(() => {
      this.#scheduled = false;
      const news = this.#news.splice(0).map((item) => new Copied(item));
      if (!this.task.ended) this.#advance("step", [new Copied(news)]);
    });
  }

  setTimer(id: number, ms: number): void {
    this.task.setTimer(id, ms, false, () => this.#tell("timer", id));
  }

  clearTimer(id: number): void {
    if (this.task.clearTimer(id)) this.schedule();
  }

  watch(promise: Promise<unknown>): void {
    this.task.awaited.add(promise);
    promise
      .then(
        (value) => this.realm.iterators.fulfilled(this.task, promise, value),
        (reason: unknown) => {
          if (!awaited.has(promise) && this.#rejections.size < MAX_STRAYS) this.#rejections.set(promise, reason);
        },
      )
      .then(() => {
        if (this.task.awaited.delete(promise)) this.#rest();
      });
  }

  await(value: unknown, future: number): void {
    const wait = {};
    const inOrder = beginWait(this.task.caller.chance);
    const deliver = (kind: string, outcome: unknown) =>
      inOrder(() => {
        this.task.awaited.delete(wait);
        this.#tell(kind, future, outcome);
      });
    awaited.add(Object(value));
    this.task.awaited.add(wait);
    Promise.resolve(value).then(
      (result) => deliver("value", result),
      (reason) => {
        markError(this.task.caller, reason, true);
        deliver("error", asError(reason, this.realm.settings));
      },
    );
  }

  #tell(...item: unknown[]): void {
    this.#news.push(item);
    this.schedule();
  }

  #rest(): void {
    if (!this.#scheduled) this.task.rest();
  }

  #advance(operation: string, values: readonly unknown[]): void {
    let progress: Progress;
    try {
      progress = this.realm.enter(operation, values, this) as Progress;
    } catch (thrown) {
      // It was stopped, or what it returned could not be copied.
      progress = [false, "error", thrown, this.trace ?? null];
    }
    const [more, outcome, value, trace] = progress;
    if (this.task.ended) return;
    if (outcome) this.#finish(outcome, value, trace ?? undefined);
    if (more) this.schedule();
    else this.#rest();
  }

  #finish(outcome: Progress[1], value: unknown, trace: string | undefined): void {
    this.task.bodyDone = true;
    if (outcome === "done") return;
    if (outcome === "return") this.#result = { kind: "return", value };
    else {
      const error = asError(value, this.realm.settings);
      const final = outcome === "throw" && this.realm.settings.allowThrow;
      const bare = error.stack === `${error.name}: ${error.message}`;
      if (bare && trace) define(error, "stack", `${error.stack}\n${trace}`, false);
      this.#result = final ? { kind: "throw", error } : { kind: "continue", error, trace };
    }
    if (this.isTurn) this.task.end(TURN_ENDED);
    else this.#settle?.(this.#result);
  }

  othersWait(): boolean {
    // Not the turn: it may well be waiting for this very job.
    return [...this.realm.jobs.values()].some((job) => job !== this && !job.isTurn && job.task.awaited.size > 0);
  }

  onEnd(_task: Task, error: Error | undefined): void {
    this.realm.jobs.delete(this.id);
    this.realm.python.dependents.delete(this.#crash);
    // Python may be on the stack right now.
    queueMicrotask(() => {
      const strays = this.usesLoop ? this.realm.tidy("end", [error !== undefined], this.id) : undefined;
      const unheard = [...this.#rejections].filter(([promise]) => !awaited.has(promise));
      for (const [reason, trace] of [...unheard.map(([, why]) => [why]), ...((strays ?? []) as unknown[][])]) {
        const note = strayNote(asError(reason, this.realm.settings), (trace as string | null) ?? undefined);
        printNote(this.task.caller, note);
      }
      this.#settle?.(error && error !== TURN_ENDED ? { kind: "continue", error, trace: this.trace } : this.#result);
    });
  }
}
