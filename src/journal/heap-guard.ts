import { heapLimit, liveBytesExceed } from "../core/heap.js";

const CHECK_EVERY_CHARS = 2 ** 20;
/** Shares of the heap. The second keeps a small journal from being blamed for a heap that others have filled. */
const MAX_LIVE = 0.7;
const MIN_OWN = 1 / 16;

export const RAISE_THE_HEAP = "raise Node's --max-old-space-size";

/** Counts the text of journal lines that stay in memory. */
export class KeptText {
  #chars = 0;
  #checkedAt = 0;

  /** Gives false once keeping more could abort the process. */
  add(chars: number): boolean {
    this.#chars += chars;
    if (this.#chars - this.#checkedAt < CHECK_EVERY_CHARS || this.#chars < MIN_OWN * heapLimit()) return true;
    this.#checkedAt = this.#chars;
    return !liveBytesExceed(MAX_LIVE * heapLimit());
  }
}
