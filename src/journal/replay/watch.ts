import { clearInterval, setInterval, type Timer } from "../../values/real-time.js";

const TICK_MS = 100;

export interface Hold {
  /** How long the run may stand still before `giveUp` is called. */
  readonly patienceMs: number;
  giveUp(): void;
}

/**
 * Notices a run that stands still because the replay holds something back which the run now needs. It counts ticks
 * and not time, so that a busy thread or a suspended machine is not taken for a standstill.
 */
export class Watch {
  /** Model calls and tools that are really running. They may take any time. */
  readonly live = new Set<unknown>();
  readonly #holds = new Set<Hold>();
  #stillMs = 0;
  #timer: Timer | undefined;

  stir(): void {
    this.#stillMs = 0;
  }

  add(hold: Hold): void {
    this.#holds.add(hold);
    this.#timer ??= setInterval(() => this.#tick(), TICK_MS);
  }

  remove(hold: Hold): void {
    this.#holds.delete(hold);
    if (this.#holds.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Waits until `over` resolves or the signal aborts, and gives false if the run stands still first. */
  outwait(patienceMs: number, signal: AbortSignal, over?: Promise<void>): Promise<boolean> {
    return new Promise((resolve) => {
      const end = (inTime: boolean) => {
        this.remove(hold);
        signal.removeEventListener("abort", done);
        resolve(inTime);
      };
      const done = () => end(true);
      const hold = { patienceMs, giveUp: () => end(false) };
      this.add(hold);
      signal.addEventListener("abort", done);
      if (signal.aborted) done();
      over?.then(done);
    });
  }

  #tick(): void {
    this.#stillMs = this.live.size > 0 ? 0 : this.#stillMs + TICK_MS;
    let first: Hold | undefined;
    for (const hold of this.#holds) if (!first || hold.patienceMs < first.patienceMs) first = hold;
    if (!first || first.patienceMs > this.#stillMs) return;
    // One at a time, because that may set all the rest going.
    this.stir();
    this.remove(first);
    first.giveUp();
  }
}
