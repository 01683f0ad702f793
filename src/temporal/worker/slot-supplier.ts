/**
 * A Temporal custom slot supplier that limits how many invokes a worker runs. An invoke that waits for a child or an
 * approval lends its slot out, so waiting parents never keep a child from running.
 */
export class SlotSupplier {
  readonly type = "custom";
  #taken = 0;
  #lent = 0;
  #closed = false;
  readonly #waiters = new Set<() => void>();

  constructor(private readonly count: number) {}

  /** Whether more invokes are waiting than there are slots. They are then suspended sooner, to free memory. */
  get crowded(): boolean {
    return this.#lent > this.count;
  }

  /** Frees a slot. The returned function takes it back at once, even if that exceeds the limit. */
  lend(): () => void {
    this.#lent++;
    this.#grantSlots();
    return () => void this.#lent--;
  }

  close(): void {
    this.#closed = true;
  }

  reserveSlot(_context: unknown, signal: AbortSignal): Promise<object> {
    return new Promise((resolve, reject) => {
      const grant = () => resolve({});
      signal.throwIfAborted();
      signal.addEventListener("abort", () => this.#waiters.delete(grant) && reject(signal.reason));
      this.#waiters.add(grant);
      this.#grantSlots();
    });
  }

  tryReserveSlot(): null {
    return null;
  }

  markSlotUsed(): void {}

  releaseSlot(): void {
    this.#taken--;
    this.#grantSlots();
  }

  #grantSlots(): void {
    for (const grant of this.#waiters) {
      if (this.#closed || this.#taken - this.#lent >= this.count) return;
      this.#waiters.delete(grant);
      this.#taken++;
      grant();
    }
  }
}
