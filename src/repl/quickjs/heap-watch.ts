import { getHeapStatistics } from "node:v8";
import { heapLimit, liveBytesExceed } from "../../core/heap.js";

const EVERY_MS = 5;
const DANGER = 0.6;
const MIN_GROWTH_BYTES = 64 * 2 ** 20;

/** The host objects that agent code holds are outside its engine's limit, so the host's own heap is watched too. */
export class HeapWatch {
  #lookedAt = 0;
  #least = Infinity;

  /** Whether the host is near its own limit, and has grown since `reset`. */
  inDanger(now: number): boolean {
    if (now - this.#lookedAt < EVERY_MS) return false;
    this.#lookedAt = now;
    const { used_heap_size, external_memory, heap_size_limit } = getHeapStatistics();
    const used = used_heap_size + external_memory;
    this.#least = Math.min(this.#least, used);
    const grown = used - this.#least;
    if (grown > DANGER * heap_size_limit) return true;
    return grown > MIN_GROWTH_BYTES && liveBytesExceed(DANGER * heapLimit(), used_heap_size);
  }

  reset(now: number): void {
    this.#lookedAt = now;
    this.#least = Infinity;
  }
}
