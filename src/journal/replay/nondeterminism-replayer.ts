import { cached } from "../../values/once.js";
import type { TraceChance } from "../trace.js";
import type { StallDetector, StallWaiter } from "./stall-detector.js";

type ReleaseSettlement = (replayed: boolean) => void;

interface NondeterminismReplayOptions {
  readonly stallDetector: StallDetector;
  readonly stallTimeoutMs: number;
  /** Whether the record has the whole turn, so that nothing unrecorded may settle in it. */
  readonly fullyRecorded: boolean;
  /** Whether the turn hit its time limit. If so, the clock freezes after the last recorded read. */
  readonly timedOut: boolean;
}

/** Gives a turn's code the recorded clock reads, and delivers its timers and host promises in the recorded order. */
export class NondeterminismReplayer implements StallWaiter {
  readonly stallTimeoutMs: number;
  /** How many settlements have been repeated. */
  position = 0;
  /** How often the code could not go on in the recorded order. */
  stallCount = 0;
  #replaying = true;
  /** Settlements that are ready ahead of their recorded position, by the number of their wait. */
  readonly #held = new Map<number, ReleaseSettlement[]>();
  #skipped = new Set<number>();
  #time = 0;
  #readsLeft = 0;
  #clockAt = 0;

  constructor(
    readonly recorded: TraceChance,
    private readonly options: NondeterminismReplayOptions,
  ) {
    this.stallTimeoutMs = options.stallTimeoutMs;
  }

  /** Whether the record has settlements that are still to be repeated. */
  get hasMore(): boolean {
    return this.#replaying && this.position < this.recorded.settled.length;
  }

  /** The next recorded clock read, or undefined where the record ends. */
  now(): number | undefined {
    const { clock } = this.recorded;
    if (this.#readsLeft <= 0) {
      if (this.#clockAt >= clock.length) return this.options.timedOut && clock.length > 0 ? this.#time : undefined;
      this.#time += clock[this.#clockAt++] as number;
      this.#readsLeft = clock[this.#clockAt++] as number;
    }
    this.#readsLeft--;
    return this.#time;
  }

  onReady(wait: number, release: ReleaseSettlement): void {
    if (!this.#replaying || this.#skipped.has(wait)) return void release(false);
    cached(this.#held, wait, () => []).push(release);
    this.#advance();
  }

  /** A timer cleared just as it fell due may never arrive, so the first stall skips a gap. A second gives up. */
  onStall(): void {
    const next = this.recorded.settled.findIndex((wait, at) => at >= this.position && this.#held.has(wait));
    if (++this.stallCount > 1 || next < 0) return void this.stopReplaying();
    const later = new Set(this.recorded.settled.slice(next));
    this.#skipped = new Set(this.recorded.settled.slice(this.position, next).filter((wait) => !later.has(wait)));
    this.position = next;
    this.#advance();
  }

  /** From here on, settlements are delivered as they arrive. */
  stopReplaying(): void {
    this.#replaying = false;
    this.options.stallDetector.remove(this);
    const held = [...this.#held.values()].flat();
    this.#held.clear();
    for (const release of held) release(false);
  }

  #advance(): void {
    const { settled } = this.recorded;
    const { stallDetector, fullyRecorded } = this.options;
    for (;;) {
      const wait = settled[this.position] ?? -1;
      const waiting = this.#held.get(wait);
      const release = waiting?.shift();
      if (!release) break;
      if (waiting?.length === 0) this.#held.delete(wait);
      this.position++;
      stallDetector.noteProgress();
      release(true);
    }
    if (this.position >= settled.length && !fullyRecorded) this.stopReplaying();
    else if (this.#held.size > 0) stallDetector.add(this);
    else stallDetector.remove(this);
  }
}
