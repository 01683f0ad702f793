import type { TraceChance } from "../trace.js";

/** Buffers a turn's clock reads and the order in which its timers and host promises settle. */
export class NondeterminismRecorder {
  #clock: number[] = [];
  #settled: number[] = [];
  #time = 0;

  /** `recorded` is what the journal already has for the turn. `onData` is called when there is more to write. */
  constructor(
    readonly recorded: TraceChance | undefined,
    private readonly onData: () => void,
  ) {
    for (const [at, step] of recorded?.clock.entries() ?? []) if (at % 2 === 0) this.#time += step;
  }

  /** Run-length encoded, so a million reads within a millisecond take two numbers. */
  recordClockRead(time: number): void {
    const last = this.#clock.length - 1;
    if (last > 0 && time === this.#time) return void (this.#clock[last] as number)++;
    this.#clock.push(time - this.#time, 1);
    this.#time = time;
    this.onData();
  }

  recordSettlement(wait: number): void {
    this.#settled.push(wait);
    this.onData();
  }

  drain(): Omit<TraceChance, "seed"> {
    const buffered = { clock: this.#clock, settled: this.#settled };
    [this.#clock, this.#settled] = [[], []];
    return buffered;
  }
}
