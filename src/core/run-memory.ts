import { MemoryLimitError } from "../values/errors.js";
import { queueMicrotask } from "../values/real-time.js";
import { heapLimit, heapUsed, liveBytesExceed } from "./heap.js";

/** What one takes while it runs, as measured with a journal and a budget. */
export const INVOKE_BYTES = 32 * 1024;
export const CALL_BYTES = 8 * 1024;

/** Shares of the heap. */
const MAX_IN_FLIGHT = 0.5;
const MAX_LIVE = { forLargeTurns: 0.6, forAnyone: 0.8 };
/** A run is not refused because of a heap that was as full when it began. */
const MIN_GROWTH = 1 / 16;
/** Loading the engine and the parser takes about half of this. */
const MIN_GROWTH_BYTES = 16 * 2 ** 20;

const CHECK_EVERY_BYTES = 2 ** 20;

/** Keeps one tree of invokes from filling the host's heap, which would abort the process. */
export class RunMemory {
  #lowestUsed = heapUsed();
  #uncheckedBytes = 0;
  #inFlightBytes = 0;
  /** Reserved for work that has not had a tick yet, and so does not show on the heap. */
  #unstartedBytes = 0;

  /**
   * Whether the host can take in so many more bytes from agent code. Only the heap can say, since nobody else knows
   * what the host's functions and objects keep. Large turns are refused early, which leaves room to finish the task.
   */
  hasRoomFor(bytes: number, isLargeTurn: boolean): boolean {
    this.#uncheckedBytes += bytes;
    if (this.#uncheckedBytes < CHECK_EVERY_BYTES) return true;
    if (this.#wouldPass(isLargeTurn ? MAX_LIVE.forLargeTurns : MAX_LIVE.forAnyone, bytes)) return false;
    this.#uncheckedBytes = 0;
    return true;
  }

  /** Counts a sub-invoke or a tool call until `release`, unless there is no room for it. */
  reserve(bytes: number): boolean {
    if (this.#inFlightBytes + bytes > MAX_IN_FLIGHT * heapLimit()) return false;
    this.#uncheckedBytes += bytes;
    if (this.#uncheckedBytes >= CHECK_EVERY_BYTES) {
      if (this.#wouldPass(MAX_LIVE.forAnyone, this.#unstartedBytes + bytes)) return false;
      if (this.#unstartedBytes === 0) queueMicrotask(() => (this.#unstartedBytes = 0));
      this.#unstartedBytes += this.#uncheckedBytes;
      this.#uncheckedBytes = 0;
    }
    this.#inFlightBytes += bytes;
    return true;
  }

  release(bytes: number): void {
    this.#inFlightBytes -= bytes;
  }

  /** Ends an invoke that grows by steps too small to refuse, or in a way that no turn is charged for. */
  checkBeforeTurn(): void {
    if (!this.#wouldPass(MAX_LIVE.forAnyone, 0)) return;
    throw new MemoryLimitError(
      "The invoke was ended, because the heap is nearly full. Keep less, or raise Node's --max-old-space-size.",
    );
  }

  #wouldPass(share: number, addedBytes: number): boolean {
    const used = heapUsed();
    this.#lowestUsed = Math.min(this.#lowestUsed, used);
    const growth = Math.max(MIN_GROWTH * heapLimit(), MIN_GROWTH_BYTES);
    const limit = Math.max(share * heapLimit(), this.#lowestUsed + growth);
    return liveBytesExceed(limit - addedBytes, used);
  }
}
