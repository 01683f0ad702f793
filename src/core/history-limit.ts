import { cutMiddle } from "../values/text.js";
import { heapLimit } from "./heap.js";
import type { Lifetime } from "./lifetime.js";
import { detached } from "./output.js";
import type { HistoryEntry } from "./repl.js";

const MAX_CHARS_PER_HEAP_BYTE = 1 / 8;
/** An old output is cut to this length. Outputs that are no longer than this are not counted. */
const KEPT_CHARS = 10_000;

const note = (count: string) => `${count} characters are no longer kept, because the run printed too much`;

/** Bounds the long outputs in all the histories of one tree, by cutting the oldest. */
export class HistoryLimit {
  /** Each entry with its original output, because agent code can change an entry. */
  readonly #entries = new Map<HistoryEntry, string>();
  /** Without these, a lifetime would hold the entries of every failed child until it ends. */
  readonly #unsubscribers = new WeakMap<HistoryEntry, () => void>();
  #chars = 0;

  /** Counts the output of a finished turn until the lifetime ends. */
  add(entry: HistoryEntry, output: string, invoke: Lifetime): void {
    if (output.length <= KEPT_CHARS) return;
    for (const [oldest, text] of this.#entries) {
      if (this.#chars + output.length <= MAX_CHARS_PER_HEAP_BYTE * heapLimit()) break;
      Reflect.defineProperty(oldest, "output", { value: detached(cutMiddle(text, KEPT_CHARS, note)) });
      this.#remove(oldest);
      this.#unsubscribers.get(oldest)?.();
    }
    this.#entries.set(entry, output);
    this.#chars += output.length;
    this.#unsubscribers.set(entry, invoke.onEnd(this.#remover(entry)));
  }

  /** Not a closure of `add`, which would keep the uncut output alive. */
  #remover(entry: HistoryEntry): () => void {
    return () => this.#remove(entry);
  }

  #remove(entry: HistoryEntry): void {
    this.#chars -= this.#entries.get(entry)?.length ?? 0;
    this.#entries.delete(entry);
  }
}
