import { addSpending, Ledger, NO_SPENDING, type Spending, spendingOf } from "../../hooks/budget/ledger.js";
import type { BudgetExchange, ClaimAnswers } from "../messages.js";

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

/** How many expired reservations are kept, so that a worker that was merely slow can still report actual usage. */
const MAX_EXPIRED = 1_000;

/** Keeps a job's reservations by call id and with leases, since a worker may die. A `Ledger` decides each claim. */
export class BudgetState {
  #charged: Spending;
  readonly #reservations: Map<string, BudgetReservation>;

  constructor(
    private readonly terms: { readonly limits: Partial<Spending>; readonly leaseMs: number },
    { charged, holds }: BudgetSnapshot = { charged: NO_SPENDING, holds: [] },
  ) {
    this.#charged = charged;
    this.#reservations = new Map(holds);
  }

  get snapshot(): BudgetSnapshot {
    return { charged: this.#charged, holds: [...this.#reservations] };
  }

  spentAt(now: number): Spending {
    return [...this.#reservations.values()].reduce(
      (sum, { most, until }) => (until <= now ? addSpending(sum, most) : sum),
      this.#charged,
    );
  }

  /** Idempotent, so a worker can safely resend an exchange. */
  exchange({ claims, inFlight, charges }: BudgetExchange, now: number): ClaimAnswers {
    const until = now + this.terms.leaseMs;
    for (const [id, used] of charges) this.#charge(id, used);
    for (const id of [...inFlight, ...claims.map(([id]) => id)])
      Object.assign(this.#reservations.get(id) ?? {}, { until });
    const expired = [...this.#reservations].filter(([, reservation]) => reservation.until <= now);
    for (const [id, { most }] of expired.slice(0, -MAX_EXPIRED)) this.#charge(id, most);

    const spent = this.spentAt(now);
    const ledger = new Ledger(this.terms.limits, spent);
    for (const reservation of this.#reservations.values())
      if (reservation.until > now) ledger.reserve(reservation.most);
    const answers: [string, Spending][] = [];
    for (const [id, wanted, least] of claims) {
      // A call that can never fit reserves nothing and blocks no other. Its worker refuses it on seeing `spent`.
      if (!this.#reservations.has(id) && !(least && ledger.exceededBy(least))) {
        if (ledger.mustWait(wanted)) break;
        // If less is left than the call wants, it gets all of that, and its worker shortens the reply to fit.
        const most = spendingOf((unit) => Math.max(0, Math.min(wanted[unit], ledger.limits[unit] - spent[unit])));
        ledger.reserve(most);
        this.#reservations.set(id, { most, spent, until });
      }
      answers.push([id, this.#reservations.get(id)?.spent ?? spent]);
    }
    return answers;
  }

  #charge(id: string, used: Spending): void {
    if (this.#reservations.delete(id)) this.#charged = addSpending(this.#charged, used);
  }
}
