import type { Hook } from "../../core/hook.js";
import type { Chance } from "../../core/repl.js";

/** Most children end sooner than a person answers, and a parent that has left is repeated for each one that does. */
const PATIENCE_MS = { beforeReuse: 250, crowded: 1_000, usual: 10_000, forChildren: 600_000 };
/** A long journal takes long to repeat, so its invoke stays in memory for longer. */
const PATIENCE_PER_TURN_MS = 100;

/** Tells when a run waits for nothing but its errands, so that it can leave its worker until one of them ends. */
export class Stillness {
  #invokes = 0;
  #turns = 0;
  #stirredAt = performance.now();
  /** For each invoke whose code is running: the timers and host promises that it waits for. */
  readonly #waits = new Map<string, Set<object>>();
  /** Those of them that have settled, and are held back to keep the order in the journal. */
  readonly #deferred = new WeakSet<object>();

  stir(): void {
    this.#stirredAt = performance.now();
  }

  waitsOnlyFor(errands: number): boolean {
    return this.#areErrands(this.#allWaits().length, errands);
  }

  /** Whether nothing can happen until an errand ends. What the journal holds back is waiting for one too. */
  isBlockedOn(errands: number): boolean {
    return this.#areErrands(this.#allWaits().filter((wait) => !this.#deferred.has(wait)).length, errands);
  }

  #allWaits(): object[] {
    return [...this.#waits.values()].flatMap((waits) => [...waits]);
  }

  #areErrands(waits: number, errands: number): boolean {
    if (errands === 0 || this.#waits.size < this.#invokes) return false;
    // Each invoke but the first is a child that runs here, for which its parent waits.
    return waits <= errands + this.#invokes - 1;
  }

  hasLasted(patience: keyof typeof PATIENCE_MS): boolean {
    const extraMs = patience === "crowded" || patience === "beforeReuse" ? 0 : PATIENCE_PER_TURN_MS * this.#turns;
    return performance.now() - this.#stirredAt > PATIENCE_MS[patience] + extraMs;
  }

  readonly hook: Hook = {
    name: "stillness",
    onEvent: () => this.stir(),
    invokeEnter: () => void this.#invokes++,
    invokeExit: () => void this.#invokes--,
    execEnter: (event) => {
      const waits = new Set<object>();
      this.#turns++;
      this.#waits.set(event.invokeId, waits);
      // The journal's hook comes first, so there is a chance to wrap.
      return { wrapChance: (inner) => this.#counting(inner as Chance, waits) };
    },
    execComplete: ({ invokeId }) => void this.#waits.delete(invokeId),
    execExit: ({ invokeId }) => void this.#waits.delete(invokeId),
  };

  #counting(chance: Chance, waits: Set<object>): Chance {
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
            this.stir();
            deliver();
          });
        };
      },
    };
  }
}
