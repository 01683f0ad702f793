import { heapLimit, liveBytesExceed } from "../core/heap.js";

const CHECK_EVERY_CHARS = 2 ** 20;
/** Fractions of the heap. The second keeps a small journal from being blamed for a heap that other code has filled. */
const MAX_LIVE_FRACTION = 0.7;
const MIN_JOURNAL_FRACTION = 1 / 16;
/** Higher, so that a run which fitted in the heap when it was recorded also fits when it is replayed. */
export const MAX_LIVE_FRACTION_IN_REPLAY = 0.85;

export const HEAP_SIZE_ADVICE = "raise Node's --max-old-space-size";

/** Tracks how much of a journal is kept in memory, as lines or as the values decoded from them. */
export class JournalHeapGuard {
  #chars = 0;
  #checkedAt = 0;

  constructor(private readonly maxLiveFraction = MAX_LIVE_FRACTION) {}

  /** Returns false once keeping more could exhaust the heap and abort the process. */
  add(chars: number): boolean {
    this.#chars += chars;
    if (this.#chars - this.#checkedAt < CHECK_EVERY_CHARS || this.#chars < MIN_JOURNAL_FRACTION * heapLimit())
      return true;
    this.#checkedAt = this.#chars;
    return !liveBytesExceed(this.maxLiveFraction * heapLimit());
  }
}
