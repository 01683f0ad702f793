import type { Effects, HookEvent, OpeningParts, PromptEffects, PromptEvent } from "../../core/hook.js";
import { lastTurnTest } from "../../hooks/limits/last-turn.js";
import { FatalError, toError } from "../../values/errors.js";
import { KeptText } from "../heap-guard.js";
import { storeMessage } from "../patch.js";
import type { Trace } from "../trace.js";
import { tidy } from "../tree.js";
import { asWritten } from "../upgrade/same-opening.js";
import type { Rules } from "./cursor.js";
import { textOf } from "./difference.js";
import { Player } from "./player.js";
import { lateCallIdSeed } from "./recorded-wording.js";
import { Recorder } from "./recorder.js";
import type { Running } from "./running.js";
import type { JournalSession, Sources } from "./session.js";
import { PoolNumbers } from "./spending.js";
import { openingOf } from "./stored-inputs.js";
import { Watch } from "./watch.js";
import type { JournalWriter } from "./writer.js";

export type RosterOptions = Omit<Rules, "foreign" | "onFork">;

/** A running invoke, with what follows its record and what writes it. */
export interface Seat {
  readonly running: Running;
  readonly player: Player | undefined;
  readonly writer: JournalWriter | undefined;
  readonly recorder: Recorder | undefined;
  /** Its children that have not been matched yet, oldest first. */
  readonly arriving: Set<Seat>;
  /** Where it waits as one of those. */
  readonly queue: Set<Seat>;
  /** Whether it left that queue ahead of an older one. */
  overtaking?: boolean;
  /** Whether it has been given a record of its own. */
  isNew?: boolean;
}

/** Gives whether an invoke that was started before it is still in the queue. */
function leaveQueue(seat: Seat): boolean {
  seat.overtaking ??= seat.queue.values().next().value !== seat;
  seat.queue.delete(seat);
  return seat.overtaking;
}

/** The invokes that are running under one journal hook. */
export class Roster {
  readonly #seats = new Map<string, Seat>();
  /** For each run that the hook is installed on: its sources, or why there are none. */
  readonly #runs = new Map<string, Sources | Error>();
  /** The journal's id for each of those that has ended. */
  readonly #ended = new Map<string, string>();
  readonly #players = new WeakMap<Trace, Player>();
  readonly #arriving = new Set<Seat>();
  readonly #pools = new PoolNumbers();
  readonly #taken = new Set<string>();
  #roots = 0;
  /** Whether a root has been taken for a new run since the unmatched ones were last looked at. */
  #newRoot = false;

  constructor(
    private readonly session: JournalSession,
    private readonly options: RosterOptions,
  ) {}

  /** A failure is kept for `enter`, which can end the run with that error rather than with a `HookError`. */
  async setup(invokeId: string): Promise<void> {
    this.#runs.set(invokeId, await this.session.enter().catch(toError));
  }

  async teardown({ invokeId, error }: { invokeId: string; error: Error | undefined }): Promise<void> {
    const sources = this.#runs.get(invokeId);
    const writer = sources instanceof Error ? undefined : sources?.writer;
    const root = this.#ended.get(invokeId);
    this.#runs.delete(invokeId);
    this.#ended.delete(invokeId);
    await writer?.flush();
    // The journal will be read anew, and then this run can be resumed from what did get written.
    if (writer?.failure && root) this.#taken.delete(root);
    await this.session.leave();
    if (writer?.failure && !error) throw writer.failure;
  }

  seatOf({ invokeId }: { invokeId: string }): Seat | undefined {
    const seat = this.#seats.get(invokeId);
    seat?.running.tree.watch.stir();
    return seat;
  }

  enter(entered: HookEvent<"invokeEnter">): Effects<"invokeEnter"> {
    const sources = this.#runs.get(entered.invokeId);
    if (sources instanceof Error) return { abort: sources };
    const outer = sources ? undefined : this.#seats.get(entered.parentId ?? "");
    const player = sources ? this.#playerOf(sources.trace) : outer?.player;
    const writer = sources ? sources.writer : outer?.writer;
    // What a hook starts before its own invoke has been matched can only be matched as a root.
    const above = outer?.running.opening ? outer : undefined;
    const running: Running = {
      id: entered.invokeId,
      entered,
      parent: above?.running,
      parentTurn: entered.parentTurn ?? 0,
      order: above ? entered.order : this.#roots++,
      tree: above?.running.tree ?? {
        watch: new Watch(),
        lines: [],
        kept: new KeptText(),
        amendments: [],
        fileBytes: 0,
        rewritten: new Set(),
      },
      inputs: entered.inputs,
      scope: entered.scope,
      accounts: [],
      turn: 0,
      transcript: [],
      closed: -1,
    };
    const recorder = writer && new Recorder(running, writer);
    const seat: Seat = {
      running,
      player,
      writer,
      recorder,
      arriving: new Set<Seat>(),
      queue: above?.arriving ?? this.#arriving,
    };
    seat.queue.add(seat);
    this.#seats.set(entered.invokeId, seat);
    running.tree.watch.stir();
    // A return that stood only because a budget allowed no further turn must stand again.
    const lastTurn = lastTurnTest(
      ({ turn }) => running.accounts.length > 0 && running.recorded?.turns[turn]?.ending === "return",
    );
    return { ...(player && lastTurn), abort: writer?.failure, fallbackModel: player?.modelFor(running) };
  }

  /** Looks for the record of an invoke whose prompt has been written. */
  prompted(seat: Seat, event: PromptEvent, parts: OpeningParts): PromptEffects | undefined {
    seat.running.prompted = openingOf(seat.running, asWritten(event.messages), parts);
    return seat.player?.reserve(seat.running, event, leaveQueue(seat));
  }

  /**
   * Has an invoke follow its record, or starts a new one. It has no first query if it ended before that. Gives the seed
   * of its call ids, if that has changed.
   */
  async open(seat: Seat, firstQuery?: HookEvent<"queryEnter">): Promise<string | undefined> {
    const { running, player, recorder } = seat;
    const opening = firstQuery?.transcript.map(storeMessage) ?? [];
    running.opening = opening;
    const { prompted: written, reserved } = running;
    const edited = firstQuery && written && asWritten(firstQuery.transcript);
    // A hook that comes before the journal's may have changed the opening, which then tells runs apart.
    if (edited && textOf(edited.map(storeMessage)) !== textOf(written.messages)) {
      player?.release(running);
      running.prompted = openingOf(running, edited, written.parts);
      running.reworded = undefined;
    }
    await player?.open(running, leaveQueue(seat));
    const callIdSeed = running.recorded?.id === reserved?.id ? undefined : lateCallIdSeed(running, written);
    if (!running.parent && this.options.resuming) {
      this.#newRoot ||= !running.recorded && opening.length > 0;
      // Roots that were started together may still be on their way to their records.
      if (this.#newRoot && this.#arriving.size === 0) {
        this.#newRoot = false;
        player?.warnOfUnmatched();
      }
    }
    // One that was held back until it was cancelled has done nothing.
    if (running.recorded || (opening.length > 0 && running.entered.signal.aborted)) return callIdSeed;
    seat.isNew = true;
    if (!running.parent && this.options.resuming) this.#taken.add(running.id);
    const pools = running.parent ? [] : running.accounts.map((account) => this.#pools.of(account));
    recorder?.open({
      pools: pools.length > 0 ? pools : undefined,
      callIdSeed: running.parent ? undefined : (callIdSeed ?? firstQuery?.callIdSeed),
    });
    return callIdSeed;
  }

  async exit(event: HookEvent<"invokeExit">): Promise<void> {
    const seat = this.seatOf(event);
    if (!seat) return;
    const { running, recorder, player, writer } = seat;
    player?.release(running);
    // What was cancelled before it had a prompt is left out, since that depends on timing alone.
    if (!running.opening && !(event.error instanceof FatalError)) await this.open(seat);
    seat.queue.delete(seat);
    this.#seats.delete(event.invokeId);
    running.tree.watch.live.delete(running);
    if (this.#runs.has(event.invokeId)) this.#ended.set(event.invokeId, running.id);
    const written = running.recorded || seat.isNew;
    if (written) recorder?.end(event);
    if (!written || event.result || running.parent || !player || !writer || writer.failure) return;
    for (const line of running.tree.lines) writer.state.apply(line);
    const root = writer.state.invoke(running.id);
    tidy([root]);
    player.putBack(root);
  }

  #playerOf(trace: Trace | undefined): Player | undefined {
    if (!trace) return undefined;
    const rules: Rules = {
      ...this.options,
      foreign: trace.foreign !== undefined,
      onFork: (running, fork) => this.#seats.get(running.entered.invokeId)?.recorder?.fork(fork),
    };
    const player = this.#players.get(trace) ?? new Player(trace, { rules, pools: this.#pools, taken: this.#taken });
    this.#players.set(trace, player);
    return player;
  }
}
