import type { Account } from "../../hooks/budget/account.js";
import { reviveError } from "../stored-errors.js";
import type { Trace, TraceInvoke } from "../trace.js";
import { queriesOf, walk } from "../tree.js";
import type { Running } from "./running.js";
import { recordedModel } from "./stand-in.js";

/** Numbers the budget pools of roots as they are met. A program that is run again gives them the same numbers. */
export class PoolNumbers {
  readonly #numbers = new WeakMap<Account, number>();
  #met = 0;

  of(account: Account): number {
    if (!this.#numbers.has(account)) this.#numbers.set(account, this.#met++);
    return this.#numbers.get(account) as number;
  }
}

/** Tells budget pools what a record has spent, all of it before any new call, so that no restart passes a limit. */
export class Spending {
  /** The pools that covered every root. Each counts the whole journal, whichever roots are run again. */
  readonly #wide: Set<number>;

  constructor(
    private readonly trace: Trace,
    private readonly numbers: PoolNumbers,
  ) {
    const { roots } = trace;
    this.#wide = new Set(roots[0]?.pools?.filter((pool) => roots.every(({ pools }) => pools?.includes(pool))));
  }

  carry({ accounts, parent, recorded }: Running): void {
    for (const account of accounts) {
      if (parent?.accounts.includes(account)) continue;
      if (!parent && this.#wide.delete(this.numbers.of(account))) this.#charge(account, this.trace.roots);
      else if (recorded) this.#charge(account, [recorded]);
    }
  }

  #charge(account: Account, roots: readonly TraceInvoke[]): void {
    for (const invoke of walk(roots)) {
      for (const { id, model, sent, ceiling, reply, error } of queriesOf(invoke)) {
        if (!sent) continue;
        const demand = { model: recordedModel(this.trace, () => model), inputTokens: 0, outputTokens: 0, ...ceiling };
        account.carry(id, demand, { sent, reply, error: error && reviveError(error) });
      }
    }
  }
}
