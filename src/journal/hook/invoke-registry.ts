import type { Checkpoint } from "../../core/checkpoint.js";
import type { Effects, HookEvent, OpeningParts, PromptEffects, PromptEvent } from "../../core/hook.js";
import type { RunUsage } from "../../core/usage.js";
import { FatalError, toError } from "../../values/errors.js";
import { cached } from "../../values/once.js";
import { JournalHeapGuard, MAX_LIVE_FRACTION_IN_REPLAY } from "../heap-guard.js";
import { storeMessage } from "../patch.js";
import { RecordedCheckpoints } from "../pause/recorded-checkpoints.js";
import { InvokeRecorder } from "../recording/recorder.js";
import { openingOf } from "../recording/stored-inputs.js";
import type { JournalWriter } from "../recording/writer.js";
import type { ReplayRules } from "../replay/cursor.js";
import { textOf } from "../replay/difference.js";
import { lateCallIdSeed } from "../replay/recorded-wording.js";
import { TraceReplayer } from "../replay/replayer.js";
import { PoolNumbers } from "../replay/spending.js";
import { StallDetector } from "../replay/stall-detector.js";
import type { Trace } from "../trace.js";
import { sortAndTotal } from "../tree.js";
import { asWritten } from "../upgrade/same-opening.js";
import type { RunningInvoke } from "./running-invoke.js";
import type { JournalAccess, JournalSession } from "./session.js";

export type JournalHookOptions = Omit<ReplayRules, "foreign" | "onFork"> & {
  /** Whether the run waits until each reply and result is stored. A file has a line as soon as it is appended. */
  readonly awaitsWrites?: boolean;
  /** Whether it pauses a run whose approval was put off, and restores checkpoints. */
  readonly pauses?: boolean;
  /**
   * Set for the journal of a conversation's message: the state before that message. Every turn then gets a checkpoint.
   */
  readonly base?: Checkpoint;
};

/** A running invoke, with the objects that replay and record it. */
export interface InvokeEntry {
  readonly running: RunningInvoke;
  readonly replayer: TraceReplayer | undefined;
  readonly writer: JournalWriter | undefined;
  readonly recorder: InvokeRecorder | undefined;
  /** Its children that have not been matched yet, oldest first. */
  readonly unmatchedChildren: Set<InvokeEntry>;
  /** The parent's `unmatchedChildren`, or the unmatched roots. Holds this entry until it is matched. */
  readonly siblingQueue: Set<InvokeEntry>;
  /** Whether it was matched ahead of an older sibling. */
  overtaking?: boolean;
  /** Whether it matched no record and started a new one. */
  isNew?: boolean;
}

/** Returns whether an older sibling was still unmatched when the entry first left the queue. */
function leaveQueue(entry: InvokeEntry): boolean {
  entry.overtaking ??= entry.siblingQueue.values().next().value !== entry;
  entry.siblingQueue.delete(entry);
  return entry.overtaking;
}

/** Tracks the invokes that are running under one journal hook, and gives each its replayer and recorder. */
export class InvokeRegistry {
  readonly #entries = new Map<string, InvokeEntry>();
  /** For each run that the hook is installed on: its trace and writer, or the error from opening them. */
  readonly #runs = new Map<string, JournalAccess | Error>();
  /** The journal's id for each run that has ended, until its teardown. */
  readonly #ended = new Map<string, string>();
  readonly #replayers = new WeakMap<Trace, TraceReplayer>();
  readonly #unmatchedRoots = new Set<InvokeEntry>();
  readonly #pools = new PoolNumbers();
  /** The ids of the recorded roots that this hook has already run. */
  readonly #taken = new Set<string>();
  #rootCount = 0;
  /** Whether a new root has started since the last check for unmatched recorded roots. */
  #newRoot = false;

  constructor(
    private readonly session: JournalSession,
    private readonly options: JournalHookOptions,
  ) {}

  /** A failure is kept for `enter`, which can end the run with that error rather than with a `HookError`. */
  async setup(invokeId: string): Promise<void> {
    this.#runs.set(invokeId, await this.session.enter().catch(toError));
  }

  async teardown({ invokeId, error }: { invokeId: string; error: Error | undefined }): Promise<void> {
    const access = this.#runs.get(invokeId);
    const writer = access instanceof Error ? undefined : access?.writer;
    const root = this.#ended.get(invokeId);
    this.#runs.delete(invokeId);
    this.#ended.delete(invokeId);
    await writer?.flush();
    // The journal will be read anew, and then this run can be resumed from what did get written.
    if (writer?.failure && root) this.#taken.delete(root);
    await this.session.leave();
    if (writer?.failure && !error) throw writer.failure;
  }

  earlierTurnsOf(invokeId: string): number | undefined {
    return this.#entries.get(invokeId)?.running.restored?.turn;
  }

  entryOf({ invokeId }: { invokeId: string }): InvokeEntry | undefined {
    const entry = this.#entries.get(invokeId);
    entry?.running.tree.stallDetector.noteProgress();
    return entry;
  }

  enter(entered: HookEvent<"invokeEnter">): Effects<"invokeEnter"> {
    const access = this.#runs.get(entered.invokeId);
    if (access instanceof Error) return { abort: access };
    const outer = access ? undefined : this.#entries.get(entered.parentId ?? "");
    const replayer = access ? this.#replayerOf(access) : outer?.replayer;
    const writer = access ? access.writer : outer?.writer;
    // An invoke that a hook starts before its own invoke has been matched can only be matched as a root.
    const parent = outer?.running.transcriptOpening ? outer : undefined;
    const running: RunningInvoke = {
      id: entered.invokeId,
      entered,
      parent: parent?.running,
      parentTurn: (entered.parentTurn ?? 0) + (parent?.running.restored?.turn ?? 0),
      order: parent ? entered.order : this.#rootCount++,
      tree: parent?.running.tree ?? {
        stallDetector: new StallDetector(),
        lines: [],
        heapGuard: new JournalHeapGuard(),
        decodedGuard: new JournalHeapGuard(MAX_LIVE_FRACTION_IN_REPLAY),
        corrections: [],
        fileBytes: 0,
        overwrittenFiles: new Set(),
        deferred: new Set(),
      },
      inputs: entered.inputs,
      scope: entered.scope,
      accounts: [],
      turn: 0,
      transcript: [],
      lastEndedTurn: -1,
    };
    const recorder = writer && new InvokeRecorder(running, writer);
    const siblingQueue = parent?.unmatchedChildren ?? this.#unmatchedRoots;
    const entry: InvokeEntry = { running, replayer, writer, recorder, unmatchedChildren: new Set(), siblingQueue };
    siblingQueue.add(entry);
    this.#entries.set(entered.invokeId, entry);
    running.tree.stallDetector.noteProgress();
    // Hooks may accept a return because a budget allows no further turn. So a recorded return counts as a last turn.
    const isLastTurn = ({ turn }: HookEvent) =>
      running.accounts.length > 0 && running.recorded?.turns[turn + (running.restored?.turn ?? 0)]?.ending === "return";
    return { isLastTurn, abort: writer?.failure, fallbackModel: replayer?.modelFor(running) };
  }

  /** Reserves the record of an invoke whose prompt has been written. */
  reserveRecord(entry: InvokeEntry, event: PromptEvent, parts: OpeningParts): PromptEffects | undefined {
    entry.running.currentOpening = openingOf(entry.running, asWritten(event.messages), parts);
    return entry.replayer?.reserve(entry.running, event, leaveQueue(entry));
  }

  /**
   * Attaches an invoke to its record, or starts a new record. `firstQuery` is absent if the invoke ended before making
   * one. Returns the seed of its call ids, if that has changed.
   */
  async open(entry: InvokeEntry, firstQuery?: HookEvent<"queryEnter">): Promise<string | undefined> {
    const { running, replayer, recorder } = entry;
    const opening = firstQuery?.transcript.map(storeMessage) ?? [];
    running.transcriptOpening = opening;
    const { currentOpening: written, reserved } = running;
    const edited = firstQuery && written && !running.restored && asWritten(firstQuery.transcript);
    // An earlier hook may have edited the opening. The edited opening is what identifies the invoke.
    if (edited && textOf(edited.map(storeMessage)) !== textOf(written.messages)) {
      replayer?.release(running);
      running.currentOpening = openingOf(running, edited, written.parts);
      running.protocolOpening = undefined;
    }
    await replayer?.open(running, leaveQueue(entry));
    const callIdSeed = running.recorded?.id === reserved?.id ? undefined : lateCallIdSeed(running, written);
    if (!running.parent && this.options.resuming) {
      this.#newRoot ||= !running.recorded && opening.length > 0;
      // Roots that were started together may not all have been matched yet.
      if (this.#newRoot && this.#unmatchedRoots.size === 0) {
        this.#newRoot = false;
        replayer?.warnOfUnmatched();
      }
    }
    // An invoke that was held back until it was cancelled has done nothing, and gets no record.
    if (running.recorded || (opening.length > 0 && running.entered.signal.aborted)) return callIdSeed;
    entry.isNew = true;
    if (!running.parent && this.options.resuming) this.#taken.add(running.id);
    const pools = running.parent ? [] : running.accounts.map((account) => this.#pools.of(account));
    // A conversation has its own copy of the message, and of the transcript before it.
    if (this.options.base && !running.parent) running.transcriptOpening = opening.slice(-1);
    recorder?.open({
      conversation: this.options.base ? undefined : running.entered.conversation,
      pools: pools.length > 0 ? pools : undefined,
      callIdSeed: running.parent ? undefined : (callIdSeed ?? firstQuery?.callIdSeed),
    });
    return callIdSeed;
  }

  async exit(event: HookEvent<"invokeExit">): Promise<{ usage: RunUsage | undefined } | undefined> {
    const entry = this.entryOf(event);
    if (!entry) return undefined;
    const usage = entry.replayer?.repeatFailureDetails(entry.running, event);
    await this.#close(entry, usage ? { ...event, signal: event.signal, usage } : event);
    return { usage };
  }

  async #close(entry: InvokeEntry, event: HookEvent<"invokeExit">): Promise<void> {
    const { running, recorder, replayer, writer } = entry;
    replayer?.release(running);
    // An invoke cancelled before it had a prompt is not recorded, since that depends on timing alone.
    if (!running.transcriptOpening && !(event.error instanceof FatalError)) await this.open(entry);
    entry.siblingQueue.delete(entry);
    this.#entries.delete(event.invokeId);
    running.tree.stallDetector.liveCalls.delete(running);
    if (this.#runs.has(event.invokeId)) this.#ended.set(event.invokeId, running.id);
    const written = running.recorded || entry.isNew;
    if (written) recorder?.end(event);
    if (!written || event.result || running.parent || !replayer || !writer || writer.failure) return;
    // A root failed under `resume`. Bring its record up to date, so that this process can resume it.
    for (const line of running.tree.lines) writer.state.apply(line);
    const root = writer.state.invoke(running.id);
    sortAndTotal([root]);
    replayer.putBack(root);
  }

  #replayerOf({ trace, writer }: JournalAccess): TraceReplayer | undefined {
    if (!trace) return undefined;
    const rules: ReplayRules = {
      ...this.options,
      foreign: trace.foreign !== undefined,
      onFork: (running, fork) => this.#entries.get(running.entered.invokeId)?.recorder?.fork(fork),
    };
    const { pauses, base } = this.options;
    const checkpoints = pauses && writer ? new RecordedCheckpoints(writer.state.checkpoints, rules, base) : undefined;
    const options = { rules, pools: this.#pools, taken: this.#taken, checkpoints };
    return cached(this.#replayers, trace, () => new TraceReplayer(trace, options));
  }
}
