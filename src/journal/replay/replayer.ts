import type { HookEvent, PromptEffects, PromptEvent } from "../../core/hook.js";
import { inputWindowOf, type Model } from "../../core/model.js";
import type { RunUsage } from "../../core/usage.js";
import { plural } from "../../hooks/format.js";
import { cached } from "../../values/once.js";
import { clip, formatCount } from "../../values/text.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import type { RecordedCheckpoints } from "../pause/recorded-checkpoints.js";
import { quote } from "../quote.js";
import { reviveError } from "../stored-errors.js";
import { storeValue } from "../stored-values.js";
import type { Trace, TraceInvoke } from "../trace.js";
import { hasResult, identifyingKey } from "../tree.js";
import { changeSince } from "../upgrade/same-opening.js";
import { joinWording } from "../upgrade/same-outcome.js";
import { divergenceError, ReplayCursor, type ReplayRules } from "./cursor.js";
import { describeInvoke, difference, openingDifference, textOf } from "./difference.js";
import { InvokeMatcher } from "./matching.js";
import { placeholderModel } from "./placeholder-model.js";
import { openingAsRecorded } from "./recorded-wording.js";
import { type PoolNumbers, RecordedSpending } from "./spending.js";
import { hasEffects } from "./turn-record.js";

interface TraceReplayerOptions {
  readonly rules: ReplayRules;
  readonly pools: PoolNumbers;
  /** The ids of the roots that this process has run already. */
  readonly taken: Set<string>;
  /** Absent if the hook restores no checkpoint. */
  readonly checkpoints: RecordedCheckpoints | undefined;
}

/** Replays one trace: finds the record of each invoke, and checks the invoke's prompts and ending against it. */
export class TraceReplayer {
  readonly #roots: InvokeMatcher;
  /** The recorded roots that this process has neither tried nor warned of. */
  readonly #neverRun: Set<TraceInvoke>;
  readonly #spending: RecordedSpending;
  readonly #cursors = new WeakMap<RunningInvoke, ReplayCursor>();

  constructor(
    private readonly trace: Trace,
    private readonly options: TraceReplayerOptions,
  ) {
    this.#roots = new InvokeMatcher(trace.roots.filter(({ id }) => !options.taken.has(id)));
    this.#neverRun = new Set(trace.roots);
    this.#spending = new RecordedSpending(trace, options.pools);
  }

  cursor(running: RunningInvoke): ReplayCursor {
    return cached(this.#cursors, running, () => new ReplayCursor(running, this.options.rules));
  }

  /** The model to use if the caller chose none: a placeholder for the recorded one. */
  modelFor(running: RunningInvoke): Model | undefined {
    const id = () => running.recorded?.turns[0]?.queries[0]?.model ?? this.trace.models[0]?.id;
    return this.trace.roots.length > 0 ? placeholderModel(this.trace, id) : undefined;
  }

  #siblingsOf({ parent, parentTurn }: RunningInvoke): InvokeMatcher | undefined {
    return parent ? this.cursor(parent).turn(parentTurn)?.children : this.#roots;
  }

  /**
   * Reserves the record that matches an invoke's newly written prompt. `overtaking` says that a sibling which was
   * started earlier has not been matched yet.
   */
  reserve(running: RunningInvoke, { messages: written }: PromptEvent, overtaking: boolean): PromptEffects | undefined {
    const { entered, order, currentOpening: now } = running;
    if (!now || this.options.rules.foreign) return undefined;
    const identity = { key: identifyingKey(entered), startedBy: entered.startedBy, opening: now.messages };
    const matching = this.#siblingsOf(running)?.take(identity, { order: overtaking ? order : undefined, now });
    const { checkpoints } = this.options;
    const paused = () =>
      running.parent ? undefined : this.#roots.takeRecord(checkpoints?.pausedRoot(running, now, this.#waitingRoots()));
    const record = matching ?? paused();
    running.reserved = record;
    return (
      record && (checkpoints?.restore(running, record, now) ?? openingAsRecorded(running, record, { written, now }))
    );
  }

  *#waitingRoots(): Iterable<TraceInvoke> {
    for (const root of this.trace.roots) if (this.#roots.has(root)) yield root;
  }

  /** Gives back a reserved record, if the invoke ended before its first query or a hook changed its opening. */
  release(running: RunningInvoke): void {
    if (running.reserved) this.#siblingsOf(running)?.putBack(running.reserved);
    running.reserved = undefined;
  }

  /** Attaches an invoke to its record, if it has one, and carries the recorded spending over to its budgets. */
  async open(running: RunningInvoke, overtaking: boolean): Promise<void> {
    const {
      parent,
      parentTurn,
      entered,
      transcriptOpening: opening = [],
      order,
      reserved,
      currentOpening: now,
    } = running;
    running.reserved = undefined;
    const parentCursor = parent && this.cursor(parent);
    const cursor = this.cursor(running);
    const siblings = this.#siblingsOf(running);
    const identity = { key: identifyingKey(entered), startedBy: entered.startedBy, opening };
    const nearest = () => siblings?.nearest({ ...running, key: identity.key });
    const expected = parentCursor ? parentCursor.expectsRecord(parentTurn) : !this.options.rules.resuming;
    const comparable = opening.length > 0 && !cursor.rules.foreign ? now : undefined;
    let recorded = reserved ?? siblings?.take(identity, { order: overtaking ? order : undefined, now: comparable });
    // An invoke whose result a hook supplied has no opening, and needs no record.
    if (!recorded && opening.length > 0) {
      const loose = cursor.rules.foreign || (cursor.ignoresDivergence && expected);
      if (loose) recorded = siblings?.takeRecord(nearest());
      if (!recorded && expected) await this.#handleUnrecorded(running, nearest);
    }
    if (recorded) {
      Object.assign(running, { recorded, id: recorded.id });
      parentCursor?.turn(parentTurn)?.markReplayed(recorded);
      if (!hasResult(recorded)) cursor.cancelWaitMs = parentCursor?.cancelWaitIn(parentTurn);
      cursor.mayRetry = parentCursor
        ? parentCursor.mayRetryChild(parentTurn, recorded)
        : this.options.rules.resuming && !hasResult(recorded);
      if (!parentCursor) this.options.taken.add(recorded.id);
    }
    this.#spending.chargeBudgets(running);
    const differs = recorded && identifyingKey(recorded) !== undefined && textOf(recorded.opening) !== textOf(opening);
    if (recorded && differs && !running.restored && (!comparable || changeSince(recorded, comparable))) {
      cursor.diverge(`the prompt has changed:${openingDifference(recorded, running)}`, { turn: 0 });
    }
    cursor.reopenAfterOutage(running.turn);
  }

  /** Handles an invoke that was expected to have a record and has none. */
  async #handleUnrecorded(running: RunningInvoke, nearest: () => TraceInvoke | undefined): Promise<void> {
    const { parent, parentTurn, entered, order } = running;
    const { rules } = this.options;
    const describeNearest = () => {
      const near = nearest();
      if (near?.opening.length) return `. The nearest:${openingDifference(near, running)}`;
      return entered.key === undefined ? "." : `, with the key ${quote(entered.key)}.`;
    };
    if (!parent) {
      const problem = `Of its ${plural(this.trace.roots.length, "run")}, none that is left to replay is like this one`;
      if (rules.onDivergence === "throw") throw divergenceError(rules, problem + describeNearest());
      return;
    }
    const cursor = this.cursor(parent);
    const turn = cursor.turn(parentTurn)?.turn;
    // A turn that ended by a return or an error may have cancelled this child before it was recorded.
    const endedAbruptly =
      cursor.isFullyRecorded(parentTurn) && !cursor.stop && (turn?.ending !== "continue" || turn.error !== undefined);
    const mayHaveBeenCancelled =
      endedAbruptly && !turn?.children.some((child) => child.order === order && child.opening.length > 0);
    if (mayHaveBeenCancelled && (await cursor.awaitCancellation(cursor.cancelWaitIn(parentTurn) ?? 0, entered.signal)))
      return;
    const what = () => `a child was started that is not recorded${describeNearest()}`;
    await cursor.admitUnrecorded(parentTurn, entered.signal, what);
  }

  /** Called after a new root has started. Warns, once, of unfinished roots whose effects it may be about to repeat. */
  warnOfUnmatched(): void {
    const unmatched = [...this.#neverRun].filter((root) => this.#roots.has(root) && !hasResult(root));
    const atRisk = unmatched.filter((root) => hasEffects(root, ({ outcome }) => outcome !== "unfinished"));
    this.#neverRun.clear();
    const [first] = atRisk;
    if (!first) return;
    const { name } = this.options.rules;
    const key = first.key === undefined ? "no key" : `the key ${quote(clip(first.key, 100))}`;
    process.emitWarning(
      `A new run has started, while ${name} holds ${plural(atRisk.length, "unfinished run")} with finished tool ` +
        `calls or file writes that nothing has resumed (${atRisk.length > 1 ? "the first" : "it"} has ${key}). If ` +
        "this run was meant to go on from there, its key, inputs or prompt differ, and it may repeat those effects.",
      { code: "JAZ_UNMATCHED_RUN" },
    );
  }

  /** Lets this process resume a root that it could not finish. */
  putBack(root: TraceInvoke): void {
    this.options.taken.delete(root.id);
    this.#roots.putBack(root);
    this.#neverRun.delete(root);
  }

  /** Checks that a turn which a limit stopped got as far as it did in the record. Otherwise its variables differ. */
  checkStop(running: RunningInvoke, { turn, stoppedAt }: HookEvent<"execComplete">): void {
    const cursor = this.cursor(running);
    const [recorded, taken] = [cursor.stop?.steps, stoppedAt?.steps];
    if (recorded === undefined || taken === undefined || taken >= recorded) return;
    const what =
      `the turn before ran out of time after ${formatCount(taken)} of its recorded ${formatCount(recorded)} steps. ` +
      "Use the engine that recorded it, or a longer timeoutMs.";
    cursor.diverge(what, { turn: turn + 1 });
  }

  /** Before a turn, compares the previous turn's reply and observation with the record. */
  checkObservation(running: RunningInvoke): void {
    const { turn, transcript, recorded } = running;
    const before = recorded?.turns[turn - 1];
    const [reply, observation] = transcript.slice(-2).map(({ content }) => content) as [string, string];
    const differs = (what: string) => this.cursor(running).diverge(what, { turn });
    if (!before) return;
    if (before.ending === "return" || before.ending === "throw") {
      differs(
        `the model is asked again, though the turn before it had ended the invoke:${difference("", observation)}`,
      );
    } else if (before.observation === undefined) return;
    else if (before.observation !== observation && !running.endedAsRecorded) {
      differs(`what the model is told of the turn before has changed:${difference(before.observation, observation)}`);
    } else if ((before.editedReply ?? before.reply) !== reply) {
      const recorded = before.editedReply ?? before.reply ?? "";
      differs(`a hook has changed the reply before it in another way:${difference(recorded, reply)}`);
    }
    this.cursor(running).reopenAfterOutage(turn);
  }

  /**
   * The input window that a turn was recorded with, so that compaction happens at the same turn. The current window may
   * differ: it comes from a list that changes, or from the server at the first live call.
   */
  inputWindowIn({ recorded }: RunningInvoke, turn: number): number | undefined {
    const answered = recorded?.turns[turn]?.queries.filter(({ reply }) => reply) ?? [];
    if (answered.length === 0 || this.options.rules.foreign) return undefined;
    const changing = answered.find(({ side, edit }) => side || edit);
    if (!changing) return Infinity;
    return changing.inputWindow ?? inputWindowOf(this.trace.models.find(({ id }) => id === changing.model) ?? {});
  }

  /** The error of a child that failed during this turn's code. It is repeated, since its cause may not recur. */
  recordedFailureIn(running: RunningInvoke, turn: number): Error | undefined {
    const { recorded, parent } = running;
    if (this.cursor(running).mayRetry) return undefined;
    const stopped = parent && recorded?.outcome === "failed" && recorded.turns[turn]?.ending === "unfinished";
    return stopped && recorded.error && !this.options.rules.foreign ? reviveError(recorded.error) : undefined;
  }

  /**
   * Lets the parent of a failed child print the error's `history` and `usage` as it did in the record. The child's
   * runtime wording is added to the parent's. Returns the recorded usage, since a replay repeats no retry and no tool's
   * sub-invoke.
   */
  repeatFailureDetails(running: RunningInvoke, { result }: HookEvent<"invokeExit">): RunUsage | undefined {
    if (!running.parent || result?.kind === "return") return undefined;
    const [cursor, parent] = [this.cursor(running), this.cursor(running.parent)];
    parent.wording = joinWording(parent.wording, cursor.wording);
    return cursor.mayRetry ? undefined : running.recorded?.errorUsage;
  }

  /** Checks that an invoke ends where its record does. */
  complete(running: RunningInvoke, { result, turn, supplied }: HookEvent<"invokeComplete">): void {
    const { recorded } = running;
    const cursor = this.cursor(running);
    if (!recorded || supplied) return;
    if (recorded.turns[turn]?.observation !== undefined) {
      const what = `it was not reached, because the turn before ended ${describeInvoke(running)}.`;
      cursor.diverge(what, { turn: turn + 1 });
    } else if (cursor.nondeterminismReplayer?.stallCount && hasResult(recorded) && result.kind === "return") {
      const [before, now] = [recorded.turns[turn]?.value?.preview ?? "", storeValue(result.value).preview];
      const what = "things could not settle in the recorded order, and the result has changed:";
      if (before !== now) cursor.diverge(what + difference(before, now), { turn: turn + 1 });
    }
  }
}
