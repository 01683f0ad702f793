import type { Hook } from "../../core/hook.js";
import type { Chance } from "../../core/repl.js";

/** Minimum idle times. Children get longest: most end soon, and a suspended parent is replayed for each of them. */
const MIN_IDLE_MS = { beforeReuse: 250, crowded: 1_000, default: 10_000, forChildren: 600_000 };
/** A long journal is slow to replay, so its invoke stays in memory for longer. */
const EXTRA_IDLE_MS_PER_TURN = 100;

/** Detects that a run waits only for child workflows and approvals, so that it can be suspended. */
export class IdleDetector {
  #invokes = 0;
  #turns = 0;
  #idleSince = performance.now();
  /** For each invoke whose code is running: the timers and host promises that it waits for. */
  readonly #waits = new Map<string, Set<object>>();
  /** The waits that have settled, but that the journal may be delaying to reproduce the recorded order. */
  readonly #deferred = new WeakSet<object>();

  reset(): void {
    this.#idleSince = performance.now();
  }

  waitsOnlyFor(requests: number): boolean {
    return this.#areAllRequests(this.#allWaits().length, requests);
  }

  /** Like `waitsOnlyFor`, but ignores the waits that the journal delays, since those wait for a request too. */
  isBlockedOn(requests: number): boolean {
    return this.#areAllRequests(this.#allWaits().filter((wait) => !this.#deferred.has(wait)).length, requests);
  }

  #allWaits(): object[] {
    return [...this.#waits.values()].flatMap((waits) => [...waits]);
  }

  #areAllRequests(waits: number, requests: number): boolean {
    if (requests === 0 || this.#waits.size < this.#invokes) return false;
    // Every invoke but the root is a child in this process, which accounts for one wait of its parent.
    return waits <= requests + this.#invokes - 1;
  }

  hasBeenIdle(threshold: keyof typeof MIN_IDLE_MS): boolean {
    const extraMs = threshold === "crowded" || threshold === "beforeReuse" ? 0 : EXTRA_IDLE_MS_PER_TURN * this.#turns;
    return performance.now() - this.#idleSince > MIN_IDLE_MS[threshold] + extraMs;
  }

  readonly hook: Hook = {
    name: "stillness",
    onEvent: () => this.reset(),
    invokeEnter: () => void this.#invokes++,
    invokeExit: () => void this.#invokes--,
    execEnter: (event) => {
      const waits = new Set<object>();
      this.#turns++;
      this.#waits.set(event.invokeId, waits);
      // The journal's hook runs first, so `inner` is always defined.
      return { wrapChance: (inner) => this.#trackWaits(inner as Chance, waits) };
    },
    execComplete: ({ invokeId }) => void this.#waits.delete(invokeId),
    execExit: ({ invokeId }) => void this.#waits.delete(invokeId),
  };

  #trackWaits(chance: Chance, waits: Set<object>): Chance {
    return {
      get seed() {
        return chance.seed;
      },
      get stop() {
        return chance.stop;
      },
      isBehind: () => chance.isBehind?.() === true,
      now: () => chance.now(),
      wait: () => {
        const due = chance.wait();
        waits.add(due);
        return (deliver) => {
          this.#deferred.add(due);
          due(() => {
            waits.delete(due);
            this.reset();
            deliver();
          });
        };
      },
    };
  }
}
