import { type Checkpoint, NO_CHECKPOINT } from "../../core/checkpoint.js";
import type { PromptEffects } from "../../core/hook.js";
import { DivergenceError } from "../errors.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import type { ReplayRules } from "../replay/cursor.js";
import type { JournalState } from "../storage/state.js";
import type { TraceInvoke } from "../trace.js";
import { hasResult, identifyingKey } from "../tree.js";
import type { CurrentOpening } from "../upgrade/caller-input.js";
import { changeSince, hasSameTask } from "../upgrade/same-opening.js";
import { applyDelta } from "./deltas.js";
import { RestoredTurn } from "./restored-turn.js";
import { WaitingCalls } from "./waiting-calls.js";

/** Decides which root starts from which of a journal's checkpoints. */
export class RecordedCheckpoints {
  /** With `base`, the journal holds one message of a conversation, whose prompt is never compared. */
  constructor(
    private readonly deltas: JournalState["checkpoints"],
    private readonly rules: Pick<ReplayRules, "name" | "onDivergence">,
    private readonly base: Checkpoint | undefined,
  ) {}

  /** For a root whose prompt matches no record: the paused one that it continues, if that is certain. */
  pausedRoot({ entered }: RunningInvoke, now: CurrentOpening, roots: Iterable<TraceInvoke>): TraceInvoke | undefined {
    const { name, onDivergence } = this.rules;
    if (this.deltas.size === 0 || identifyingKey(entered) !== undefined) return undefined;
    const saved = [...roots].filter(({ id }) => this.deltas.has(id));
    // A hook may start an invoke before the message's own has a prompt, and that counts as a root too.
    if (this.base) return saved.find(({ startedBy }) => (startedBy === "hook") === (entered.startedBy === "hook"));
    const alike = saved.find(
      (root) => identifyingKey(root) === undefined && !hasResult(root) && hasSameTask(root, now),
    );
    if (!alike || onDivergence === "live") return undefined;
    if (onDivergence === "ignore") return alike;
    const part = changeSince(alike, now)?.part ?? "the prompt";
    throw new DivergenceError(
      `${name} holds a paused run with this task, but ${part} differs, so this may be another run. Give each run a ` +
        'key. To go on with the paused one now, set onDivergence to "ignore"; to start anew, to "live".',
    );
  }

  /**
   * Starts an invoke from its record's newest checkpoint. If the record has ended and has no key, the prompt must
   * match.
   */
  restore(running: RunningInvoke, record: TraceInvoke, now: CurrentOpening): PromptEffects | undefined {
    const deltas = this.deltas.get(record.id);
    const isOpen = this.base !== undefined || !hasResult(record);
    const isSameRun = () =>
      isOpen || identifyingKey(record) !== undefined ? hasSameTask(record, now) : !changeSince(record, now);
    if (!deltas || !(this.base || this.rules.onDivergence === "ignore" || isSameRun())) return undefined;
    const restored = deltas.reduce(applyDelta, this.base ?? NO_CHECKPOINT);
    Object.assign(running, {
      restored,
      writtenCheckpoint: restored,
      turn: restored.turn,
      lastEndedTurn: restored.turn - 1,
    });
    running.tree.waitingCalls = new WaitingCalls(record);
    if (isOpen) running.tree.restoredTurn = new RestoredTurn(record.turns[restored.turn]);
    return { restore: restored, callIdSeed: record.callIdSeed };
  }
}
