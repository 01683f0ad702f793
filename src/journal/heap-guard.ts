import { heapLimit, liveBytesExceed } from "../core/heap.js";

const CHECK_EVERY_CHARS = 2 ** 20;
/** Fractions of the heap. The second keeps a small journal from being blamed for a heap that other code has filled. */
const MAX_LIVE_FRACTION = 0.7;
const MIN_JOURNAL_FRACTION = 1 / 16;

export const HEAP_SIZE_ADVICE = "raise Node's --max-old-space-size";

/** Tracks the size of the journal lines that are kept in memory. */
export class JournalHeapGuard {
  #chars = 0;
  #checkedAt = 0;

  /** Returns false once keeping more lines could exhaust the heap and abort the process. */
  add(chars: number): boolean {
    this.#chars += chars;
    if (this.#chars - this.#checkedAt < CHECK_EVERY_CHARS || this.#chars < MIN_JOURNAL_FRACTION * heapLimit())
      return true;
    this.#checkedAt = this.#chars;
    return !liveBytesExceed(MAX_LIVE_FRACTION * heapLimit());
  }
}
