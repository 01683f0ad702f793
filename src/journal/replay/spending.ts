import type { BudgetAccount } from "../../core/hook.js";
import { cached } from "../../values/once.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import { reviveError } from "../stored-errors.js";
import type { Trace, TraceInvoke } from "../trace.js";
import { queriesOf, walkInvokes } from "../tree.js";
import { placeholderModel } from "./placeholder-model.js";

/** Numbers the budget pools of roots in order of appearance, so that a rerun of a program numbers them the same. */
export class PoolNumbers {
  readonly #numbers = new WeakMap<BudgetAccount, number>();
  #count = 0;

  of(account: BudgetAccount): number {
    return cached(this.#numbers, account, () => this.#count++);
  }
}

/** Charges budget pools with what a trace has spent, before any new call, so that a restart cannot exceed a limit. */
export class RecordedSpending {
  /** The pools that covered every root. Each counts the whole journal, whichever roots are run again. */
  readonly #journalWidePools: Set<number>;

  constructor(
    private readonly trace: Trace,
    private readonly numbers: PoolNumbers,
  ) {
    const { roots } = trace;
    this.#journalWidePools = new Set(
      roots[0]?.pools?.filter((pool) => roots.every(({ pools }) => pools?.includes(pool))),
    );
  }

  /**
   * Charges each pool that is new at this invoke. A pool inherited from the parent was charged there. Charging the
   * whole journal and later one of its roots is safe, because an account counts each `queryId` once.
   */
  chargeBudgets({ accounts, parent, recorded }: RunningInvoke): void {
    for (const account of accounts) {
      if (parent?.accounts.includes(account)) continue;
      if (!parent && this.#journalWidePools.delete(this.numbers.of(account))) this.#charge(account, this.trace.roots);
      else if (recorded) this.#charge(account, [recorded]);
    }
  }

  #charge(account: BudgetAccount, roots: readonly TraceInvoke[]): void {
    for (const invoke of walkInvokes(roots)) {
      for (const { id, model, sent, ceiling, reply, error } of queriesOf(invoke)) {
        if (!sent) continue;
        account.countEarlierCall({
          queryId: id,
          model: placeholderModel(this.trace, () => model),
          assumedTokens: ceiling ?? { inputTokens: 0, outputTokens: 0 },
          reply,
          error: error && reviveError(error),
        });
      }
    }
  }
}
