import { PendingWork } from "../../core/pending.js";
import { untilAborted } from "../shared.js";
import type { LlamaSequence } from "./llama.js";

interface Slot {
  readonly sequence: LlamaSequence;
  /** The signal of the invoke whose tokens it holds. It aborts when that invoke ends. */
  owner?: AbortSignal;
}

/** Lends the sequences of a context, first come first served, so that an invoke finds its earlier tokens again. */
export class Slots {
  /** The longest unused first. */
  readonly #free: Slot[];
  readonly #waiting = new Set<(slot: Slot) => void>();
  readonly #uses = new PendingWork();

  constructor(sequences: readonly LlamaSequence[]) {
    this.#free = sequences.map((sequence) => ({ sequence }));
  }

  use<T>(owner: AbortSignal, signal: AbortSignal, work: (sequence: LlamaSequence) => Promise<T>): Promise<T> {
    const use = this.#take(owner, signal).then((slot) =>
      work(slot.sequence).finally(() => this.#give({ ...slot, owner })),
    );
    this.#uses.add(use);
    // llama.cpp cannot be stopped in the middle of a batch, but the caller need not wait for that.
    return untilAborted(use, signal);
  }

  idle(): Promise<void> {
    return this.#uses.settled();
  }

  async #take(wanted: AbortSignal, signal: AbortSignal): Promise<Slot> {
    signal.throwIfAborted();
    const own = this.#free.findIndex(({ owner }) => owner === wanted);
    const unowned = this.#free.findIndex(({ owner }) => !owner || owner.aborted);
    const [slot] = this.#free.splice(own >= 0 ? own : Math.max(0, unowned), 1);
    if (slot) return slot;
    return new Promise((resolve, reject) => {
      const leave = () => {
        this.#waiting.delete(receive);
        reject(signal.reason);
      };
      const receive = (given: Slot) => {
        this.#waiting.delete(receive);
        signal.removeEventListener("abort", leave);
        resolve(given);
      };
      this.#waiting.add(receive);
      signal.addEventListener("abort", leave, { once: true });
    });
  }

  #give(slot: Slot): void {
    const [next] = this.#waiting;
    if (next) next(slot);
    else this.#free.push(slot);
  }
}
