import { DivergenceError } from "../errors.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import { forked } from "../storage/fork.js";
import type { JournalLine } from "../storage/lines.js";
import type { TraceInvoke } from "../trace.js";
import { hasEnded, hasResult } from "../tree.js";
import { describeInvoke } from "./difference.js";
import type { recordedStop } from "./limit-stop.js";
import type { NondeterminismReplayer } from "./nondeterminism-replayer.js";
import { retryableChildrenIn } from "./retryable-children.js";
import { TurnRecord } from "./turn-record.js";

export type OnDivergence = "throw" | "live" | "ignore";

export interface ReplayRules {
  /** The record's name, for messages. */
  readonly name: string;
  readonly onDivergence: OnDivergence;
  /** True under `resume`, which continues the record. `replay` only repeats it. */
  readonly resuming: boolean;
  readonly liveTools: boolean;
  /** Whether another program wrote the record, so that only its replies can be used. */
  readonly foreign: boolean;
  /** Called when an invoke discards the rest of its record and goes live. */
  onFork(running: RunningInvoke, fork: Pick<JournalLine<"fork">, "turn" | "settled">): void;
}

/** One running invoke's position in its record. Decides what happens when the invoke does something else. */
export class ReplayCursor {
  /** Set if the recorded run went on without this invoke's result: how long to wait for it to be cancelled again. */
  cancelWaitMs: number | undefined;
  /** Whether the invoke is resumed and nothing recorded depends on how it ended, so that it may now end differently. */
  mayRetry = false;
  /** Replays the clock and settlement order of the turn whose code is running. */
  nondeterminism: NondeterminismReplayer | undefined;
  /** Present if a time or memory limit stopped that turn in the record. */
  stop: ReturnType<typeof recordedStop>;
  /** Runtime text that the invoke's code has seen so far, which the record may word differently. */
  wording: readonly string[] = [];
  readonly #turns = new Map<number, TurnRecord>();

  constructor(
    readonly running: RunningInvoke,
    readonly rules: ReplayRules,
  ) {}

  /** Whether the record is followed even where the run differs from it. */
  get ignoresDivergence(): boolean {
    return this.rules.foreign || this.rules.onDivergence === "ignore";
  }

  turn(index: number): TurnRecord | undefined {
    const turn = this.running.recorded?.turns[index];
    if (turn && !this.#turns.has(index)) this.#turns.set(index, new TurnRecord(turn));
    return turn && this.#turns.get(index);
  }

  /**
   * Whether the record has everything that a turn started. Hooks and stray timers can start things after a turn's code
   * has ended, so for such a turn the whole invoke must have a result.
   */
  isFullyRecorded(index: number): boolean {
    const { recorded, lastEndedTurn } = this.running;
    return !this.rules.foreign && (index <= lastEndedTurn ? hasResult(recorded) : hasEnded(recorded?.turns[index]));
  }

  /** How long a turn's unfinished call or child waits to be cancelled again. Undefined if it should run instead. */
  cancelWaitIn(index: number): number | undefined {
    if (!this.isFullyRecorded(index)) return this.cancelWaitMs;
    return Math.max(this.turn(index)?.stallTimeoutMs ?? 0, this.cancelWaitMs ?? 0);
  }

  /**
   * Applies `onDivergence`: throws, forks the record and goes live, or does nothing. The difference is in the turn's
   * prompt or, with `inCode`, in what its code does.
   */
  diverge(what: string, { turn, inCode }: { turn: number; inCode?: boolean }): void {
    const { running, rules } = this;
    if (this.ignoresDivergence) return;
    if (rules.onDivergence === "throw")
      throw divergenceError(rules, `In turn ${turn} of ${describeInvoke(running)}, ${what}`);
    this.cancelWaitMs = undefined;
    if (!running.recorded) return;
    const now = turn > running.lastEndedTurn;
    // The turn's code has already ended, so there is no point to fork at. What it started late is simply added.
    if (inCode && !now) return;
    const fork = { turn, settled: inCode ? (this.nondeterminism?.position ?? 0) : undefined };
    rules.onFork(running, fork);
    running.recorded = forked(running.recorded, fork);
    for (const index of this.#turns.keys()) if (index >= turn + Number(inCode === true)) this.#turns.delete(index);
    this.#turns.get(turn)?.skipRemaining();
    this.nondeterminism?.stopReplaying();
    this.stop = undefined;
  }

  /** Whether the running turn's code has yet to do something that its record shows it did. */
  isBehind(index: number): boolean {
    const record = this.turn(index);
    if (!record) return false;
    if (hasEnded(record.turn) && !this.stop) return true;
    return record.unreplayedEffects.size > 0 || this.nondeterminism?.hasMore === true;
  }

  /** Whether a recorded child inherits `mayRetry`. */
  mayRetryChild(index: number, child: TraceInvoke): boolean {
    const record = this.turn(index);
    if (!this.mayRetry || !record || hasEnded(record.turn) || hasResult(child)) return false;
    return child.outcome !== "failed" || record.retryableChildren.has(child);
  }

  /**
   * Before a turn begins, discards its recorded end if a model outage failed its children and no model has seen that.
   * Otherwise the agent would be told of an error that is over, and would pay for the children's work again.
   */
  reopenAfterOutage(index: number): void {
    const { running, rules } = this;
    const [turn, next] = running.recorded?.turns.slice(index, index + 2) ?? [];
    if (!this.mayRetry || !running.recorded || !turn || !hasEnded(turn) || next?.reply !== undefined) return;
    if (next?.calls.length || next?.children.length || retryableChildrenIn(turn).size === 0) return;
    const fork = { turn: index, settled: turn.chance?.settled.length ?? 0 };
    rules.onFork(running, fork);
    running.recorded = forked(running.recorded, fork);
    this.#turns.delete(index);
  }

  /** Holds back work that the record shows was cancelled, until it is. Returns false if the run stalls instead. */
  async awaitCancellation(stallTimeoutMs: number, signal: AbortSignal): Promise<boolean> {
    // 1 ms more than the settlement order's timeout, so that the less drastic remedy of reordering is tried first.
    const cancelled = await this.running.tree.stallDetector.waitUnlessStalled(stallTimeoutMs + 1, signal);
    if (!cancelled) this.cancelWaitMs = undefined;
    return cancelled;
  }

  /**
   * Called before a turn starts a call or child that is not recorded, which is a divergence unless the record was cut
   * off in this turn. Even then it waits until all recorded effects are replayed, since it could be one of those with a
   * changed argument.
   */
  async admitUnrecorded(turn: number, signal: AbortSignal, what: () => string): Promise<void> {
    const record = this.turn(turn);
    if (record && this.stop && turn > this.running.lastEndedTurn && (await this.#repeatLimitStop(record, signal)))
      return;
    if (this.isFullyRecorded(turn)) return this.diverge(what(), { turn, inCode: true });
    const inTime =
      this.cancelWaitMs === undefined
        ? !record?.unreplayedEffects.size ||
          (await this.running.tree.stallDetector.waitUnlessStalled(record.stallTimeoutMs, signal, record.caughtUp))
        : await this.awaitCancellation(this.cancelWaitMs, signal);
    if (inTime) return;
    this.diverge(what(), { turn, inCode: true });
    record?.skipRemaining();
  }

  /** A turn that a limit stopped has got further this time. Stops it again, once all that it did is replayed. */
  async #repeatLimitStop(
    { unreplayedEffects, stallTimeoutMs, caughtUp }: TurnRecord,
    signal: AbortSignal,
  ): Promise<boolean> {
    if (
      unreplayedEffects.size > 0 &&
      !(await this.running.tree.stallDetector.waitUnlessStalled(stallTimeoutMs, signal, caughtUp))
    )
      return false;
    if (!signal.aborted) this.stop?.stopNow();
    return this.awaitCancellation(stallTimeoutMs, signal);
  }

  /** Whether `admitUnrecorded` is needed. If not, skip it: a call that its turn does not await must not be delayed. */
  checksUnrecorded(turn: number): boolean {
    return (
      this.isFullyRecorded(turn) || this.cancelWaitMs !== undefined || Boolean(this.turn(turn)?.unreplayedEffects.size)
    );
  }
}

export function divergenceError({ name }: ReplayRules, what: string): DivergenceError {
  const fix = 'Record it again, or set onDivergence to "live" or "ignore".';
  return new DivergenceError(`The run differs from ${name}. ${what}\n${fix}`);
}
