import { randomUUID } from "node:crypto";
import type { Chance, RecordedStop } from "../../core/repl.js";
import type { TraceChance } from "../trace.js";
import type { Script } from "./script.js";

/** Takes down what a turn's code learns of the time and of the order in which things settle. */
export class Tape {
  #clock: number[] = [];
  #settled: number[] = [];
  #time = 0;

  /** `after` is what the journal holds already, and `onNews` is told when there is more. */
  constructor(
    readonly after: TraceChance | undefined,
    private readonly onNews: () => void,
  ) {
    for (const [at, step] of after?.clock.entries() ?? []) if (at % 2 === 0) this.#time += step;
  }

  /** A million reads within a millisecond take two numbers. */
  read(time: number): void {
    const last = this.#clock.length - 1;
    if (last > 0 && time === this.#time) return void (this.#clock[last] as number)++;
    this.#clock.push(time - this.#time, 1);
    this.#time = time;
    this.onNews();
  }

  settle(wait: number): void {
    this.#settled.push(wait);
    this.onNews();
  }

  take(): Omit<TraceChance, "seed"> {
    const news = { clock: this.#clock, settled: this.#settled };
    [this.#clock, this.#settled] = [[], []];
    return news;
  }
}

/** The record that a turn's code is to follow. */
export interface Lead {
  readonly script: Script;
  /** Whether the turn may have run under another hook's chance, which the first release did not record. */
  readonly unreliable: boolean;
  isBehind(): boolean;
  stop(): RecordedStop | undefined;
  end(): void;
}

/** A turn has one chance, so the journal hooks on it share this: one may replay the turn while another records it. */
export class TurnChance implements Chance {
  static readonly #running = new Map<string, TurnChance>();

  static of({ invokeId, signal }: { invokeId: string; signal: AbortSignal }): TurnChance {
    const chance = TurnChance.#running.get(invokeId) ?? new TurnChance(signal);
    TurnChance.#running.set(invokeId, chance);
    return chance;
  }

  static end(invokeId: string): void {
    const chance = TurnChance.#running.get(invokeId);
    TurnChance.#running.delete(invokeId);
    if (!chance) return;
    const { lead } = chance;
    [chance.lead, chance.tapes] = [undefined, []];
    lead?.end();
  }

  lead: Lead | undefined;
  tapes: Tape[] = [];
  readonly #fresh = randomUUID();
  /** What another hook gave. It takes the place of the real clock and of a fresh seed. */
  #inner: Chance | undefined;
  #waits = 0;

  private constructor(private readonly signal: AbortSignal) {}

  around(inner: Chance | undefined): this {
    if (inner !== this) this.#inner = inner;
    return this;
  }

  get script(): Script | undefined {
    return this.#inner && this.lead?.unreliable ? undefined : this.lead?.script;
  }

  get seed(): string {
    return this.script?.recorded.seed ?? this.#inner?.seed ?? this.#fresh;
  }

  get stop(): RecordedStop | undefined {
    return this.lead ? this.lead.stop() : this.#inner?.stop;
  }

  isBehind(): boolean {
    return (this.lead ?? this.#inner)?.isBehind?.() === true;
  }

  now(): number {
    const recorded = this.script?.now();
    // The other hook is asked either way, in case it counts the reads.
    const given = this.#inner?.now();
    const time = recorded ?? given ?? Date.now();
    for (const tape of this.tapes) if (this.#isNews(tape, recorded !== undefined)) tape.read(time);
    return time;
  }

  wait(): (deliver: () => void) => void {
    const wait = this.#waits++;
    const inner = this.#inner?.wait();
    const due = (deliver: () => void) => {
      const pass = (scripted: boolean) => {
        for (const tape of this.tapes) if (this.#isNews(tape, scripted)) tape.settle(wait);
        deliver();
      };
      if (this.script) this.script.due(wait, pass);
      else pass(false);
    };
    return inner ? (deliver) => inner(() => due(deliver)) : due;
  }

  /** What a cancellation rejects is no part of the turn that will be resumed. */
  #isNews(tape: Tape, scripted: boolean): boolean {
    return !(scripted && tape.after === this.script?.recorded) && !this.signal.aborted;
  }
}
