import type { Hook } from "../../core/hook.js";
import type { Chance } from "../../core/repl.js";

/** Tracks what agent code waits for, to tell when that is only child workflows and approvals. */
export class WaitTracker {
  /** How many turns have run, replayed ones included. */
  turns = 0;
  #invokes = 0;
  /** For each invoke whose code is running: the timers and host promises that it waits for. */
  readonly #waits = new Map<string, Set<object>>();
  /** The waits that have settled, but that the journal may be delaying to reproduce the recorded order. */
  readonly #deferred = new WeakSet<object>();

  constructor(private readonly onProgress: () => void) {}

  waitsOnlyFor(requestCount: number): boolean {
    return this.#areAllRequests(this.#allWaits().length, requestCount);
  }

  /** Like `waitsOnlyFor`, but ignores the waits that the journal delays, since those are blocked on a request too. */
  isBlockedOn(requestCount: number): boolean {
    return this.#areAllRequests(this.#allWaits().filter((wait) => !this.#deferred.has(wait)).length, requestCount);
  }

  #allWaits(): object[] {
    return [...this.#waits.values()].flatMap((waits) => [...waits]);
  }

  #areAllRequests(waits: number, requestCount: number): boolean {
    if (requestCount === 0 || this.#waits.size < this.#invokes) return false;
    // Every invoke but the root is a child in this process, which accounts for one wait of its parent.
    return waits <= requestCount + this.#invokes - 1;
  }

  readonly hook: Hook = {
    name: "waits",
    onEvent: () => this.onProgress(),
    invokeEnter: () => void this.#invokes++,
    invokeExit: () => void this.#invokes--,
    execEnter: (event) => {
      const waits = new Set<object>();
      this.turns++;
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
      get languageVersion() {
        return chance.languageVersion;
      },
      isBehind: () => chance.isBehind?.() === true,
      onComputing: () => {
        this.onProgress();
        chance.onComputing?.();
      },
      now: () => chance.now(),
      wait: () => {
        const due = chance.wait();
        waits.add(due);
        return (deliver) => {
          this.#deferred.add(due);
          due(() => {
            waits.delete(due);
            this.onProgress();
            deliver();
          });
        };
      },
    };
  }
}
