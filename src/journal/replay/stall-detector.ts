import { clearInterval, type RealTimer, setInterval } from "../../values/real-time.js";

export interface StallWaiter {
  /** How long the run may make no progress before `onStall` is called. */
  readonly stallTimeoutMs: number;
  onStall(): void;
}

/**
 * Measures how long a run has made no progress, as when a replay holds back something that the run now needs. Counts
 * ticks, not elapsed time, so that a busy thread or a suspended machine is not mistaken for a stall.
 */
export class StallDetector {
  /** Model calls and tool calls that are really running. The run is never stalled while there is one. */
  readonly liveCalls = new Set<unknown>();
  readonly #waiters = new Set<StallWaiter>();
  #idleMs = 0;
  #timer: RealTimer | undefined;

  /** `onTick` is for a policy with several thresholds. It gets the idle time at each tick, from `start` to `stop`. */
  constructor(
    private readonly tickMs = 100,
    private readonly onTick?: (idleMs: number) => void,
  ) {}

  start(): void {
    this.#timer ??= setInterval(() => this.#tick(), this.tickMs);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  noteProgress(): void {
    this.#idleMs = 0;
  }

  add(waiter: StallWaiter): void {
    this.#waiters.add(waiter);
    this.start();
  }

  remove(waiter: StallWaiter): void {
    this.#waiters.delete(waiter);
    if (this.#waiters.size === 0) this.stop();
  }

  /** Waits until `until` resolves or the signal aborts. Returns false if the run stalls first. */
  waitUnlessStalled(stallTimeoutMs: number, signal: AbortSignal, until?: Promise<void>): Promise<boolean> {
    return new Promise((resolve) => {
      const end = (inTime: boolean) => {
        this.remove(waiter);
        signal.removeEventListener("abort", done);
        resolve(inTime);
      };
      const done = () => end(true);
      const waiter = { stallTimeoutMs, onStall: () => end(false) };
      this.add(waiter);
      signal.addEventListener("abort", done);
      if (signal.aborted) done();
      until?.then(done);
    });
  }

  #tick(): void {
    this.#idleMs = this.liveCalls.size > 0 ? 0 : this.#idleMs + this.tickMs;
    this.onTick?.(this.#idleMs);
    let first: StallWaiter | undefined;
    for (const waiter of this.#waiters) if (!first || waiter.stallTimeoutMs < first.stallTimeoutMs) first = waiter;
    if (!first || first.stallTimeoutMs > this.#idleMs) return;
    // Only one waiter at a time, because releasing it may unblock all the others.
    this.noteProgress();
    this.remove(first);
    first.onStall();
  }
}
