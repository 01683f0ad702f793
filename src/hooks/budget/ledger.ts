// Temporal's budget workflow uses this too, so it must import nothing.

export interface Spending {
  /** US dollars. */
  readonly usd: number;
  /** Requests to a model, failed ones included. */
  readonly calls: number;
  /** Input and output together. */
  readonly tokens: number;
}

export const UNITS = ["usd", "calls", "tokens"] as const;

export const spendingOf = (amount: (unit: keyof Spending) => number): Spending =>
  Object.freeze({ usd: amount("usd"), calls: amount("calls"), tokens: amount("tokens") });

export const NO_SPENDING = spendingOf(() => 0);

export const addSpending = (a: Spending, b: Spending): Spending => spendingOf((unit) => a[unit] + b[unit]);

/** What one budget has spent, and what it has reserved for the calls in flight. It knows no prices. */
export class Ledger {
  /** A unit with no limit has `Infinity`. */
  readonly limits: Spending;
  reserved = NO_SPENDING;
  /** How many reservations are open. */
  inFlight = 0;
  /** How many calls were charged their worst case, because their usage is unknown. */
  unmetered = 0;

  constructor(
    limits: Partial<Spending>,
    public spent: Spending = NO_SPENDING,
  ) {
    this.limits = spendingOf((unit) => limits[unit] ?? Infinity);
  }

  /** The first unit whose limit would be passed if `amount` were spent, and `alongside` too. */
  exceededBy(amount: Spending, alongside = NO_SPENDING): keyof Spending | undefined {
    return UNITS.find((unit) => this.spent[unit] + alongside[unit] + amount[unit] > this.limits[unit]);
  }

  /** Whether `amount` does not fit now but may fit later, because a call in flight may use less than it reserved. */
  mustWait(amount: Spending): boolean {
    return this.inFlight > 0 && this.exceededBy(amount, this.reserved) !== undefined;
  }

  /** Opens a reservation. The function that it gives closes it. */
  reserve(amount: Spending): () => void {
    this.reserved = addSpending(this.reserved, amount);
    this.inFlight++;
    return () => {
      // Zero exactly, so that rounding errors do not add up.
      this.reserved = --this.inFlight === 0 ? NO_SPENDING : spendingOf((unit) => this.reserved[unit] - amount[unit]);
    };
  }

  charge(amount: Spending): void {
    this.spent = addSpending(this.spent, amount);
  }
}
