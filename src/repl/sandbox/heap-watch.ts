import { heapLimit, heapStatistics, liveBytesExceed } from "../../core/heap.js";

const CHECK_EVERY_MS = 5;
const DANGER_SHARE = 0.6;
const MIN_GROWTH_BYTES = 64 * 2 ** 20;

/** The host objects that agent code holds are outside its engine's limit, so the host's own heap is watched too. */
export class HeapWatch {
  #checkedAt = 0;
  #minUsed = Infinity;

  /** Whether the host is near its own limit, and has grown since `reset`. */
  inDanger(now: number): boolean {
    if (now - this.#checkedAt < CHECK_EVERY_MS) return false;
    this.#checkedAt = now;
    const { used_heap_size, external_memory, heap_size_limit } = heapStatistics();
    const used = used_heap_size + external_memory;
    this.#minUsed = Math.min(this.#minUsed, used);
    const grown = used - this.#minUsed;
    if (grown > DANGER_SHARE * heap_size_limit) return true;
    return grown > MIN_GROWTH_BYTES && liveBytesExceed(DANGER_SHARE * heapLimit(), used_heap_size);
  }

  reset(now: number): void {
    this.#checkedAt = now;
    this.#minUsed = Infinity;
  }
}
