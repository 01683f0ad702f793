import { randomUUID } from "node:crypto";
import type { Chance, RecordedStop } from "../../core/repl.js";
import { cached } from "../../values/once.js";
import type { NondeterminismRecorder } from "../recording/nondeterminism-recorder.js";
import type { NondeterminismReplayer } from "../replay/nondeterminism-replayer.js";
import type { StallDetector } from "../replay/stall-detector.js";

/** The recorded turn that running code is to repeat. */
export interface TurnReplay {
  readonly replayer: NondeterminismReplayer;
  /** The turn may have run under another hook's `Chance`, which release 0.1.0 did not record. */
  readonly unreliable: boolean;
  isBehind(): boolean;
  stop(): RecordedStop | undefined;
  end(): void;
}

/**
 * The `Chance` of a running turn. A turn has only one, so all journal hooks share it: one hook may replay the turn
 * while another records it.
 */
export class TurnNondeterminism implements Chance {
  static readonly #running = new Map<string, TurnNondeterminism>();

  static of({ invokeId, signal }: { invokeId: string; signal: AbortSignal }): TurnNondeterminism {
    return cached(TurnNondeterminism.#running, invokeId, () => new TurnNondeterminism(signal));
  }

  static end(invokeId: string): void {
    const chance = TurnNondeterminism.#running.get(invokeId);
    TurnNondeterminism.#running.delete(invokeId);
    if (!chance) return;
    const { replay } = chance;
    [chance.replay, chance.recorders] = [undefined, []];
    replay?.end();
  }

  replay: TurnReplay | undefined;
  recorders: NondeterminismRecorder[] = [];
  /** One for each journal hook, since code that computes is no stall. */
  readonly stallDetectors = new Set<StallDetector>();
  readonly #freshSeed = randomUUID();
  /** The `Chance` of a non-journal hook, if any. It takes the place of the real clock and of a fresh seed. */
  #inner: Chance | undefined;
  #waits = 0;

  private constructor(private readonly signal: AbortSignal) {}

  around(inner: Chance | undefined): this {
    if (inner !== this) this.#inner = inner;
    return this;
  }

  get replayer(): NondeterminismReplayer | undefined {
    return this.#inner && this.replay?.unreliable ? undefined : this.replay?.replayer;
  }

  get seed(): string {
    return this.replayer?.recorded.seed ?? this.#inner?.seed ?? this.#freshSeed;
  }

  get stop(): RecordedStop | undefined {
    return this.replay ? this.replay.stop() : this.#inner?.stop;
  }

  get languageVersion(): number | undefined {
    return this.replay ? (this.replay.replayer.recorded.languageVersion ?? 1) : this.#inner?.languageVersion;
  }

  isBehind(): boolean {
    return (this.replay ?? this.#inner)?.isBehind?.() === true;
  }

  onComputing(): void {
    for (const detector of this.stallDetectors) detector.noteProgress();
    this.#inner?.onComputing?.();
  }

  now(): number {
    const recorded = this.replayer?.now();
    // The other hook is asked either way, in case it counts the reads.
    const fromInner = this.#inner?.now();
    const time = recorded ?? fromInner ?? Date.now();
    const replayed = recorded !== undefined;
    for (const recorder of this.recorders) if (this.#shouldRecord(recorder, replayed)) recorder.recordClockRead(time);
    return time;
  }

  wait(): (deliver: () => void) => void {
    const wait = this.#waits++;
    const inner = this.#inner?.wait();
    const onReady = (deliver: () => void) => {
      const release = (replayed: boolean) => {
        for (const recorder of this.recorders)
          if (this.#shouldRecord(recorder, replayed)) recorder.recordSettlement(wait);
        deliver();
      };
      if (this.replayer) this.replayer.onReady(wait, release);
      else release(false);
    };
    return inner ? (deliver) => inner(() => onReady(deliver)) : onReady;
  }

  /** Skips what the recorder's own journal supplied, and what follows a cancellation, which a resume undoes. */
  #shouldRecord(recorder: NondeterminismRecorder, replayed: boolean): boolean {
    return !(replayed && recorder.recorded === this.replayer?.recorded) && !this.signal.aborted;
  }
}
