import { DivergenceError } from "../errors.js";
import { forked } from "../storage/fork.js";
import type { JournalLine } from "../storage/lines.js";
import type { TraceInvoke } from "../trace.js";
import { placeOf } from "./difference.js";
import { strandedIn } from "./outage.js";
import type { Running } from "./running.js";
import type { Script } from "./script.js";
import type { recordedStop } from "./stop.js";
import { hasEnded, TurnRecord } from "./turn-record.js";

export type OnDivergence = "throw" | "live" | "ignore";

export interface Rules {
  /** The record's name, for messages. */
  readonly name: string;
  readonly onDivergence: OnDivergence;
  /** Whether the record is being continued, rather than only repeated. */
  readonly resuming: boolean;
  readonly liveTools: boolean;
  /** Whether another program wrote the record, so that only its replies mean anything. */
  readonly foreign: boolean;
  /** Told when an invoke leaves its record. */
  onFork(running: Running, fork: Pick<JournalLine<"fork">, "turn" | "settled">): void;
}

export const hasResult = (invoke: TraceInvoke | undefined): boolean =>
  invoke?.outcome === "return" || invoke?.outcome === "throw";

/** Where one running invoke stands in its record. */
export class Follower {
  /** Set if the record shows the run going on without this invoke's result: how long to wait to be cancelled. */
  doomedMs: number | undefined;
  /** Whether it is resumed with nothing in the record resting on how it ended, so that it may now end otherwise. */
  goesOn = false;
  /** Of the turn whose code is running. */
  script: Script | undefined;
  /** Present if a limit stopped that turn in the record. */
  stop: ReturnType<typeof recordedStop>;
  /** The runtime's words that its code has met, which the record may have in another wording. */
  wording: readonly string[] = [];
  readonly #turns = new Map<number, TurnRecord>();

  constructor(
    readonly running: Running,
    readonly rules: Rules,
  ) {}

  /** Whether the record is followed even where the run differs from it. */
  get lenient(): boolean {
    return this.rules.foreign || this.rules.onDivergence === "ignore";
  }

  turn(index: number): TurnRecord | undefined {
    const turn = this.running.recorded?.turns[index];
    if (turn && !this.#turns.has(index)) this.#turns.set(index, new TurnRecord(turn));
    return turn && this.#turns.get(index);
  }

  /** Whether the record holds all that was started in a turn. Hooks and stray timers can start things after its end. */
  isWhole(index: number): boolean {
    const { recorded, closed } = this.running;
    return !this.rules.foreign && (index <= closed ? hasResult(recorded) : hasEnded(recorded?.turns[index]));
  }

  /** How long something that a turn started and never finished waits to be cancelled again, if it must. */
  waitIn(index: number): number | undefined {
    if (!this.isWhole(index)) return this.doomedMs;
    return Math.max(this.turn(index)?.patienceMs ?? 0, this.doomedMs ?? 0);
  }

  /**
   * Throws, or leaves the record, or does nothing, as `onDivergence` says. The run differs in a turn's prompt or, with
   * `inCode`, in what its code does.
   */
  diverge(what: string, { turn, inCode }: { turn: number; inCode?: boolean }): void {
    const { running, rules } = this;
    if (this.lenient) return;
    if (rules.onDivergence === "throw") throw divergence(rules, `In turn ${turn} of ${placeOf(running)}, ${what}`);
    this.doomedMs = undefined;
    if (!running.recorded) return;
    const now = turn > running.closed;
    // What was started after its turn has no place to go on from, and is just added.
    if (inCode && !now) return;
    const fork = { turn, settled: inCode ? (this.script?.position ?? 0) : undefined };
    rules.onFork(running, fork);
    running.recorded = forked(running.recorded, fork);
    for (const index of this.#turns.keys()) if (index >= turn + Number(inCode === true)) this.#turns.delete(index);
    this.#turns.get(turn)?.forgive();
    this.script?.abandon();
    this.stop = undefined;
  }

  /** Whether the running turn's code has yet to do something that its record shows it did. */
  isBehind(index: number): boolean {
    const record = this.turn(index);
    if (!record) return false;
    if (hasEnded(record.turn) && !this.stop) return true;
    return record.owed.size > 0 || this.script?.hasMore === true;
  }

  /** Whether a recorded child of a turn goes on too. */
  frees(index: number, child: TraceInvoke): boolean {
    const record = this.turn(index);
    if (!this.goesOn || !record || hasEnded(record.turn) || hasResult(child)) return false;
    return child.outcome !== "failed" || record.stranded.has(child);
  }

  /**
   * Takes back the end of a turn that is about to begin, if an outage failed its children and no model has seen that.
   * Otherwise the agent would be told of an error that is over, and would pay for the children's work again.
   */
  rewind(index: number): void {
    const { running, rules } = this;
    const [turn, next] = running.recorded?.turns.slice(index, index + 2) ?? [];
    if (!this.goesOn || !running.recorded || !turn || !hasEnded(turn) || next?.reply !== undefined) return;
    if (next?.calls.length || next?.children.length || strandedIn(turn).size === 0) return;
    const fork = { turn: index, settled: turn.chance?.settled.length ?? 0 };
    rules.onFork(running, fork);
    running.recorded = forked(running.recorded, fork);
    this.#turns.delete(index);
  }

  /** Holds back what the record shows was cancelled, until it is. Gives false if the run needs it after all. */
  async park(patienceMs: number, signal: AbortSignal): Promise<boolean> {
    // A little longer than the order of settlement waits, because giving that up is less drastic.
    const cancelled = await this.running.tree.watch.outwait(patienceMs + 1, signal);
    if (!cancelled) this.doomedMs = undefined;
    return cancelled;
  }

  /**
   * Lets a turn start something that is not in its record, which it may only if the record was cut off there. Even then
   * it must first reach all that it had done to the world: else this may be one of those things with another argument.
   */
  async admit(turn: number, signal: AbortSignal, what: () => string): Promise<void> {
    const record = this.turn(turn);
    if (record && this.stop && turn > this.running.closed && (await this.#stopHere(record, signal))) return;
    if (this.isWhole(turn)) return this.diverge(what(), { turn, inCode: true });
    const inTime =
      this.doomedMs === undefined
        ? !record?.owed.size || (await this.running.tree.watch.outwait(record.patienceMs, signal, record.caughtUp))
        : await this.park(this.doomedMs, signal);
    if (inTime) return;
    this.diverge(what(), { turn, inCode: true });
    record?.forgive();
  }

  /** A turn that a limit stopped has got further this time. Stops it again, once it has repeated all that it did. */
  async #stopHere({ owed, patienceMs, caughtUp }: TurnRecord, signal: AbortSignal): Promise<boolean> {
    if (owed.size > 0 && !(await this.running.tree.watch.outwait(patienceMs, signal, caughtUp))) return false;
    if (!signal.aborted) this.stop?.stopNow();
    return this.park(patienceMs, signal);
  }

  /** Whether `admit` has anything to say. If not, a call that its turn does not await must not be delayed. */
  guards(turn: number): boolean {
    return this.isWhole(turn) || this.doomedMs !== undefined || Boolean(this.turn(turn)?.owed.size);
  }
}

export function divergence({ name }: Rules, what: string): DivergenceError {
  const fix = 'Record it again, or set onDivergence to "live" or "ignore".';
  return new DivergenceError(`The run differs from ${name}. ${what}\n${fix}`);
}
