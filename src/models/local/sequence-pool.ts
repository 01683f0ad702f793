import { PendingWork } from "../../core/pending.js";
import { untilAborted } from "../../values/until-aborted.js";
import type { LlamaSequence } from "./llama.js";

interface SequenceSlot {
  readonly sequence: LlamaSequence;
  /** The signal of the invoke whose tokens are cached in the sequence. It aborts when that invoke ends. */
  owner?: AbortSignal;
}

/** Lends a context's sequences, first come first served, preferring the one that has the invoke's tokens cached. */
export class SequencePool {
  /** Least recently used first. */
  readonly #free: SequenceSlot[];
  readonly #waiting = new Set<(slot: SequenceSlot) => void>();
  readonly #pending = new PendingWork();

  constructor(sequences: readonly LlamaSequence[]) {
    this.#free = sequences.map((sequence) => ({ sequence }));
  }

  use<T>(owner: AbortSignal, signal: AbortSignal, work: (sequence: LlamaSequence) => Promise<T>): Promise<T> {
    const use = this.#acquire(owner, signal).then((slot) =>
      work(slot.sequence).finally(() => this.#release({ ...slot, owner })),
    );
    this.#pending.add(use);
    // llama.cpp cannot be stopped in the middle of a batch, but the caller need not wait for that.
    return untilAborted(use, signal);
  }

  idle(): Promise<void> {
    return this.#pending.settled();
  }

  async #acquire(wanted: AbortSignal, signal: AbortSignal): Promise<SequenceSlot> {
    signal.throwIfAborted();
    const own = this.#free.findIndex(({ owner }) => owner === wanted);
    const unowned = this.#free.findIndex(({ owner }) => !owner || owner.aborted);
    const [slot] = this.#free.splice(own >= 0 ? own : Math.max(0, unowned), 1);
    if (slot) return slot;
    return new Promise((resolve, reject) => {
      const onAbort = () => {
        this.#waiting.delete(receive);
        reject(signal.reason);
      };
      const receive = (given: SequenceSlot) => {
        this.#waiting.delete(receive);
        signal.removeEventListener("abort", onAbort);
        resolve(given);
      };
      this.#waiting.add(receive);
      signal.addEventListener("abort", onAbort, { once: true });
    });
  }

  #release(slot: SequenceSlot): void {
    const [next] = this.#waiting;
    if (next) next(slot);
    else this.#free.push(slot);
  }
}
