import type { Spending } from "../../hooks/budget/ledger.js";
import type { Exchange, Grants } from "../messages.js";

interface Hold {
  readonly most: Spending;
  /** What had been spent when it was granted. */
  readonly spent: Spending;
  /** If its worker has said nothing by then, it counts as spent in full. */
  until: number;
}

export interface Books {
  readonly charged: Spending;
  readonly holds: readonly (readonly [id: string, hold: Hold])[];
}

const UNITS = ["usd", "calls", "tokens"] as const;
/** A worker that was only slow can still correct this many lapsed holds. */
const MAX_LAPSED = 1_000;

const each = (amount: (unit: keyof Spending) => number): Spending => ({
  usd: amount("usd"),
  calls: amount("calls"),
  tokens: amount("tokens"),
});
const plus = (a: Spending, b: Spending) => each((unit) => a[unit] + b[unit]);

/** The sums of one budget. It knows no prices: workers say what a call may use, and what it did. */
export class Accounts {
  #charged: Spending;
  readonly #holds: Map<string, Hold>;

  constructor(
    private readonly terms: { readonly limits: Partial<Spending>; readonly leaseMs: number },
    { charged, holds }: Books = { charged: each(() => 0), holds: [] },
  ) {
    this.#charged = charged;
    this.#holds = new Map(holds);
  }

  get books(): Books {
    return { charged: this.#charged, holds: [...this.#holds] };
  }

  spentAt(now: number): Spending {
    return [...this.#holds.values()].reduce(
      (sum, { most, until }) => (until <= now ? plus(sum, most) : sum),
      this.#charged,
    );
  }

  /** Giving the same exchange twice changes nothing more. */
  exchange({ claims, inFlight, charges }: Exchange, now: number): Grants {
    const until = now + this.terms.leaseMs;
    for (const [id, used] of charges) this.#charge(id, used);
    for (const id of [...inFlight, ...claims.map(([id]) => id)]) Object.assign(this.#holds.get(id) ?? {}, { until });
    const lapsed = [...this.#holds].filter(([, hold]) => hold.until <= now);
    for (const [id, { most }] of lapsed.slice(0, -MAX_LAPSED)) this.#charge(id, most);

    const spent = this.spentAt(now);
    const left = (unit: keyof Spending, taken: Spending) => (this.terms.limits[unit] ?? Infinity) - taken[unit];
    let committed = this.spentAt(Infinity);
    let open = [...this.#holds.values()].filter((hold) => hold.until > now);
    const grants: [string, Spending][] = [];
    const exceeds = (least: Spending) =>
      UNITS.some((unit) => spent[unit] + least[unit] > (this.terms.limits[unit] ?? Infinity));
    for (const [id, wanted, least] of claims) {
      let hold = this.#holds.get(id);
      // Its worker will refuse it on seeing `spent`, so it reserves nothing and keeps no other call waiting.
      if (!hold && least && exceeds(least)) {
        grants.push([id, spent]);
        continue;
      }
      if (!hold) {
        // A call in flight may leave more than it holds. With none, this one gets all that is left, to fit itself to.
        if (open.length > 0 && UNITS.some((unit) => wanted[unit] > left(unit, committed))) break;
        hold = { most: each((unit) => Math.max(0, Math.min(wanted[unit], left(unit, spent)))), spent, until };
        this.#holds.set(id, hold);
        committed = plus(committed, hold.most);
        open = [hold];
      }
      grants.push([id, hold.spent]);
    }
    return grants;
  }

  #charge(id: string, used: Spending): void {
    if (this.#holds.delete(id)) this.#charged = plus(this.#charged, used);
  }
}
