import type { CellResult, Chance } from "../core/repl.js";
import { MemoryLimitError, TimeLimitError } from "../values/errors.js";
import { performance } from "../values/real-time.js";
import type { ReplTask } from "./task.js";

/** The most steps that code takes before it asks for more. */
export const MAX_ALLOWANCE = 2_048;
/** About how often the code should ask, since its time is checked then. */
const ASK_EVERY_MS = 1;
const MAX_GRACE_MS = 500;

/**
 * Counts the steps of a turn that a hook records: its loop passes, and the calls of the agent's own functions. The
 * code is stopped between two steps where it can be, so a replay that stops at the same step has the same variables.
 * Journals hold these counts, so what counts as a step must never change.
 */
export class StepCounter {
  #granted = 0;
  #allowance = 8;
  #grantedAt = performance.now();
  #askedAfterEnd = false;

  private constructor(
    private readonly task: ReplTask,
    private readonly chance: Chance,
  ) {
    task.graceMs = Math.min(task.limitMs / 4, MAX_GRACE_MS);
    task.isBehind = () => chance.isBehind?.() === true || this.#granted < (chance.stop?.steps ?? 0);
  }

  /** The counter for a turn's task, or undefined if no hook records or replays the turn. */
  static of(task: ReplTask): StepCounter | undefined {
    return task.caller.chance && new StepCounter(task, task.caller.chance);
  }

  /** How many more steps the code may take. At the step where the recorded turn stopped, this ends the task. */
  grant(maxSteps = MAX_ALLOWANCE): number {
    const { stop } = this.chance;
    const remaining = (stop?.steps ?? Infinity) - this.#granted;
    if (stop && remaining <= 0) this.task.end(stop.error);
    this.#askedAfterEnd = this.task.ended;
    if (this.task.ended) return maxSteps;
    const now = performance.now();
    const stepsPerInterval = Math.floor((this.#allowance * ASK_EVERY_MS) / (now - this.#grantedAt));
    this.#allowance = Math.max(1, Math.min(stepsPerInterval, 2 * this.#allowance, maxSteps));
    this.#grantedAt = now;
    // The last step is granted alone, so that the code counts as behind until it gets there.
    const allowance = Math.min(this.#allowance, Math.max(1, remaining - 1));
    this.#granted += allowance;
    return allowance;
  }

  /** The code has this many steps of its allowance left, and will not take them. */
  refund(steps: number): void {
    if (!this.#askedAfterEnd) this.#granted -= Math.max(steps, 0);
  }

  get taken(): number {
    return this.#granted;
  }
}

export const isAtLimit = (result: CellResult): boolean =>
  result.kind === "continue" && (result.error instanceof TimeLimitError || result.error instanceof MemoryLimitError);
