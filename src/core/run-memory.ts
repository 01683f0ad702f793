import { MemoryLimitError } from "../values/errors.js";
import { queueMicrotask } from "../values/real-time.js";
import { heapLimit, heapUsed, liveBytesExceed } from "./heap.js";

/** The heap that a running invoke or tool call takes, as measured with a journal and a budget. */
export const INVOKE_BYTES = 32 * 1024;
export const CALL_BYTES = 8 * 1024;

/** Limits, as fractions of the heap: on running invokes and tool calls, and on all live objects. */
const MAX_IN_FLIGHT = 0.5;
const MAX_LIVE = { forLargeTurns: 0.6, forAnyone: 0.8 };
/** A run may always grow the heap by this fraction, so that it is not blamed for a heap that was already full. */
const MIN_GROWTH = 1 / 16;
/** The same allowance for a small heap. Loading the engine and the parser takes about half of it. */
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
   * Whether the host can take `bytes` more from agent code. It measures the heap, because there is no other way to know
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

  /**
   * Ends an invoke if the heap is nearly full. This catches growth that is too gradual or indirect for `hasRoomFor`.
   */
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
