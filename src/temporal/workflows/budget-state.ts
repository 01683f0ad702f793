import type { Spending } from "../../hooks/budget/ledger.js";
import type { BudgetExchange, BudgetGrants } from "../messages.js";

interface BudgetReservation {
  /** The amount reserved. */
  readonly most: Spending;
  /** The job's spending when the reservation was granted. */
  readonly spent: Spending;
  /** When the lease expires. Unless it is renewed by then, the reservation counts as spent in full. */
  until: number;
}

/** Stored in the history when the workflow continues as new. */
export interface BudgetSnapshot {
  readonly charged: Spending;
  /** The reservations, by call id. */
  readonly holds: readonly (readonly [id: string, reservation: BudgetReservation])[];
}

const UNITS = ["usd", "calls", "tokens"] as const;
/** How many expired reservations are kept, so that a worker that was merely slow can still report actual usage. */
const MAX_EXPIRED = 1_000;

const perUnit = (amount: (unit: keyof Spending) => number): Spending => ({
  usd: amount("usd"),
  calls: amount("calls"),
  tokens: amount("tokens"),
});
const plus = (a: Spending, b: Spending) => perUnit((unit) => a[unit] + b[unit]);

/** A budget's totals and reservations. It knows no prices: workers report what a call may use and what it used. */
export class BudgetState {
  #charged: Spending;
  readonly #reservations: Map<string, BudgetReservation>;

  constructor(
    private readonly terms: { readonly limits: Partial<Spending>; readonly leaseMs: number },
    { charged, holds }: BudgetSnapshot = { charged: perUnit(() => 0), holds: [] },
  ) {
    this.#charged = charged;
    this.#reservations = new Map(holds);
  }

  get snapshot(): BudgetSnapshot {
    return { charged: this.#charged, holds: [...this.#reservations] };
  }

  spentAt(now: number): Spending {
    return [...this.#reservations.values()].reduce(
      (sum, { most, until }) => (until <= now ? plus(sum, most) : sum),
      this.#charged,
    );
  }

  /** Idempotent, so a worker can safely resend an exchange. */
  exchange({ claims, inFlight, charges }: BudgetExchange, now: number): BudgetGrants {
    const until = now + this.terms.leaseMs;
    for (const [id, used] of charges) this.#charge(id, used);
    for (const id of [...inFlight, ...claims.map(([id]) => id)])
      Object.assign(this.#reservations.get(id) ?? {}, { until });
    const expired = [...this.#reservations].filter(([, reservation]) => reservation.until <= now);
    for (const [id, { most }] of expired.slice(0, -MAX_EXPIRED)) this.#charge(id, most);

    const spent = this.spentAt(now);
    const left = (unit: keyof Spending, taken: Spending) => (this.terms.limits[unit] ?? Infinity) - taken[unit];
    let committed = this.spentAt(Infinity);
    let open = [...this.#reservations.values()].filter((reservation) => reservation.until > now);
    const grants: [string, Spending][] = [];
    const exceeds = (least: Spending) =>
      UNITS.some((unit) => spent[unit] + least[unit] > (this.terms.limits[unit] ?? Infinity));
    for (const [id, wanted, least] of claims) {
      let reservation = this.#reservations.get(id);
      // This call can never fit. Its worker refuses it on seeing `spent`, so it reserves nothing and blocks no other.
      if (!reservation && least && exceeds(least)) {
        grants.push([id, spent]);
        continue;
      }
      if (!reservation) {
        // Calls in flight may use less than they reserved, so wait for them. With none in flight, grant what is left,
        // and the worker shortens the reply to fit.
        if (open.length > 0 && UNITS.some((unit) => wanted[unit] > left(unit, committed))) break;
        reservation = { most: perUnit((unit) => Math.max(0, Math.min(wanted[unit], left(unit, spent)))), spent, until };
        this.#reservations.set(id, reservation);
        committed = plus(committed, reservation.most);
        open = [reservation];
      }
      grants.push([id, reservation.spent]);
    }
    return grants;
  }

  #charge(id: string, used: Spending): void {
    if (this.#reservations.delete(id)) this.#charged = plus(this.#charged, used);
  }
}
