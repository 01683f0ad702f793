// A long list crosses in many requests, and the host's other work may run between two of them. If that work shifted or
// sorted the list, one pass would miss some elements and see others twice.
import { performance } from "../../values/real-time.js";

/** A longer list is probably sparse, and copying it would stall the host. */
const MAX_LENGTH = 2 ** 24;
/** A loop of calls or writes outdates each copy at once, so copying gets only a share of the time beyond a reserve. */
const ALLOWANCE = { reserveMs: 200, share: 1 / 8 };

/** Shallow copies of the lists that a computation has read since its latest call or write. It reads on from those. */
export class PinnedLists {
  readonly #copies = new Map<readonly unknown[], readonly unknown[]>();
  readonly #uncopied = new Set<readonly unknown[]>();
  #allowanceMs = ALLOWANCE.reserveMs;
  #refilledAt = 0;

  copyOf(list: readonly unknown[]): readonly unknown[] | undefined {
    return this.#copies.get(list);
  }

  /** Has the next `pin` copy this list. */
  add(list: readonly unknown[]): void {
    if (!this.#copies.has(list) && list.length <= MAX_LENGTH) this.#uncopied.add(list);
  }

  /** Call it before the host's other work runs. */
  pin(): void {
    if (this.#uncopied.size === 0) return;
    const start = performance.now();
    this.#allowanceMs = Math.min(this.#allowanceMs + (start - this.#refilledAt) * ALLOWANCE.share, ALLOWANCE.reserveMs);
    this.#refilledAt = start;
    if (this.#allowanceMs <= 0) return;
    for (const list of this.#uncopied) this.#copies.set(list, Array.prototype.slice.call(list));
    this.#uncopied.clear();
    this.#allowanceMs -= performance.now() - start;
  }

  /** Call it when the code drops its caches, and is to see the host's lists as they are now. */
  release(): void {
    // This runs for every host call, and `clear` allocates a new table even for an empty collection.
    if (this.#copies.size > 0) this.#copies.clear();
    if (this.#uncopied.size > 0) this.#uncopied.clear();
  }
}
