import { cached } from "../../values/once.js";
import { DivergenceError } from "../errors.js";
import type { TurnReplay } from "../hook/nondeterminism.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import { effectsIn } from "../pause/calls-made.js";
import { type ForkPoint, forked } from "../storage/fork.js";
import type { TraceInvoke } from "../trace.js";
import { hasEnded, hasResult } from "../tree.js";
import { isOfFirstRelease } from "../upgrade/first-release.js";
import { describeInvoke } from "./difference.js";
import { NondeterminismReplayer } from "./nondeterminism-replayer.js";
import { recordedStop, retryableChildrenIn, TurnRecord } from "./turn-record.js";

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
  onFork(running: RunningInvoke, fork: ForkPoint): void;
}

/** One running invoke's position in its record. Decides what happens when the invoke does something else. */
export class ReplayCursor {
  /**
   * Set only if the recorded run abandoned this invoke, by going on without its result. At the end of its record it
   * then waits to be cancelled again, for this long without progress, instead of going live.
   */
  cancelWaitMs: number | undefined;
  /** Whether the invoke is resumed and nothing recorded depends on how it ended, so that it may now end differently. */
  mayRetry = false;
  /** Replays the clock and settlement order of the turn whose code is running. */
  nondeterminismReplayer: NondeterminismReplayer | undefined;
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
    return this.rules.foreign || (this.rules.onDivergence === "ignore" && !this.running.tree.restoredTurn);
  }

  turn(index: number): TurnRecord | undefined {
    const turn = this.running.recorded?.turns[index];
    return turn && cached(this.#turns, index, () => new TurnRecord(turn, this.running.tree.restoredTurn !== undefined));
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
   * prompt or, with `inCode`, in what its code does. Under "ignore" most differences never get here, because a lookup
   * that checks `ignoresDivergence` has taken the nearest record instead. A `RestoredTurn` has a rule of its own.
   */
  diverge(what: string, { turn, inCode }: { turn: number; inCode?: boolean }): void {
    const { running, rules } = this;
    const { restoredTurn } = running.tree;
    if (restoredTurn) {
      // The root has its recorded transcript. A child's later replies were written for what it saw then.
      if (!inCode && !running.parent) return;
      if (inCode || running.recorded?.turns.slice(turn).some((later) => effectsIn(later).length > 0))
        throw restoredTurn.change();
    } else if (this.ignoresDivergence) return;
    else if (rules.onDivergence === "throw")
      throw divergenceError(rules, `In turn ${turn} of ${describeInvoke(running)}, ${what}`);
    this.cancelWaitMs = undefined;
    if (!running.recorded) return;
    // A turn whose code has ended cannot be forked inside that code. What it started late is simply added.
    if (inCode && turn <= running.lastEndedTurn) return;
    this.#fork(running.recorded, { turn, settled: inCode ? (this.nondeterminismReplayer?.position ?? 0) : undefined });
    for (const index of this.#turns.keys()) if (index >= turn + Number(inCode === true)) this.#turns.delete(index);
    this.#turns.get(turn)?.skipRemaining();
    this.nondeterminismReplayer?.stopReplaying();
    this.stop = undefined;
  }

  /** Whether the running turn's code has yet to do something that its record shows it did. */
  isBehind(index: number): boolean {
    const record = this.turn(index);
    if (!record) return false;
    if (hasEnded(record.turn) && !this.stop) return true;
    return record.hasUnreplayed || this.nondeterminismReplayer?.hasMore === true;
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
    const { recorded } = this.running;
    const [turn, next] = recorded?.turns.slice(index, index + 2) ?? [];
    if (!this.mayRetry || !recorded || !turn || !hasEnded(turn) || next?.reply !== undefined) return;
    if (next?.calls.length || next?.children.length || retryableChildrenIn(turn).size === 0) return;
    this.#fork(recorded, { turn: index, settled: turn.chance?.settled.length ?? 0 });
    this.#turns.delete(index);
  }

  #fork(recorded: TraceInvoke, point: ForkPoint): void {
    this.rules.onFork(this.running, point);
    this.running.recorded = forked(recorded, point);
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
    if (this.running.tree.restoredTurn?.hasChanged) return this.diverge(what(), { turn, inCode: true });
    const overshotStop = record && this.stop && turn > this.running.lastEndedTurn;
    if (overshotStop && (await this.#repeatLimitStop(record, signal))) return;
    if (this.isFullyRecorded(turn)) return this.diverge(what(), { turn, inCode: true });
    const endedWithoutStall =
      this.cancelWaitMs === undefined
        ? !record?.hasUnreplayed || (await this.#awaitUnreplayed(record, signal))
        : await this.awaitCancellation(this.cancelWaitMs, signal);
    if (endedWithoutStall) return;
    this.diverge(what(), { turn, inCode: true });
    record?.skipRemaining();
  }

  /** A turn that a limit stopped has got further this time. Stops it again, once all that it did is replayed. */
  async #repeatLimitStop(record: TurnRecord, signal: AbortSignal): Promise<boolean> {
    if (record.hasUnreplayed && !(await this.#awaitUnreplayed(record, signal))) return false;
    if (!signal.aborted) this.stop?.stopNow();
    return this.awaitCancellation(record.stallTimeoutMs, signal);
  }

  #awaitUnreplayed({ stallTimeoutMs, caughtUp }: TurnRecord, signal: AbortSignal): Promise<boolean> {
    return this.running.tree.stallDetector.waitUnlessStalled(stallTimeoutMs, signal, caughtUp);
  }

  /**
   * Whether what this turn starts should have a record. If so, "ignore" may take the nearest one, and anything else
   * goes through `admitUnrecorded`. If not, it starts at once, since a call that its turn does not await must not be
   * delayed.
   */
  expectsRecord(turn: number): boolean {
    if (this.running.tree.restoredTurn?.hasChanged) return true;
    return this.isFullyRecorded(turn) || this.cancelWaitMs !== undefined || this.turn(turn)?.hasUnreplayed === true;
  }
}

/** Prepares the cursor for a turn's code. Returns undefined if that code never ran in the record. */
export function startTurnReplay(cursor: ReplayCursor, index: number): TurnReplay | undefined {
  const { recorded, tree } = cursor.running;
  const record = cursor.turn(index);
  const chance = record?.turn.chance;
  cursor.nondeterminismReplayer = cursor.stop = undefined;
  if (!recorded || !record || !chance) return undefined;
  const { turn, stallTimeoutMs } = record;
  const stop = recordedStop(turn);
  const timedOut = stop?.error.name === "TimeLimitError";
  const options = { stallDetector: tree.stallDetector, stallTimeoutMs, fullyRecorded: hasEnded(turn), timedOut };
  const nondeterminism = new NondeterminismReplayer(chance, options);
  cursor.nondeterminismReplayer = nondeterminism;
  cursor.stop = stop;
  // Without a step count, faster code may overshoot the recorded stop and await something that never settled. The
  // timeout is 1 ms shorter than the others, so that it fires first.
  const stall = { stallTimeoutMs: stallTimeoutMs - 1, onStall: () => cursor.isBehind(index) || cursor.stop?.stopNow() };
  if (stop && stop.steps === undefined) tree.stallDetector.add(stall);
  return {
    replayer: nondeterminism,
    unreliable: isOfFirstRelease(recorded) && chance.clock.length + chance.settled.length === 0,
    isBehind: () => cursor.isBehind(index),
    stop: () => cursor.stop,
    end() {
      cursor.stop = undefined;
      tree.stallDetector.remove(stall);
      nondeterminism.stopReplaying();
    },
  };
}

export function divergenceError({ name }: ReplayRules, what: string): DivergenceError {
  const fix = 'Record it again, or set onDivergence to "live" or "ignore".';
  return new DivergenceError(`The run differs from ${name}. ${what}\n${fix}`);
}
