import { cached } from "../values/once.js";
import { sharedState } from "../values/shared-state.js";
import type { BudgetAccount, Hook } from "./hook.js";

/** Wraps a budget's account, so that a call that the budget has seen or been told of is not counted again. */
interface CountingAccount extends BudgetAccount {
  readonly counted: Set<string>;
}

const wrappers = sharedState("budgetAccounts", () => new WeakMap<BudgetAccount, CountingAccount>());

function countingOnce(account: BudgetAccount): CountingAccount {
  const counted = new Set<string>();
  return {
    counted,
    countEarlierCall(call) {
      if (!counted.has(call.queryId)) account.countEarlierCall(call);
      counted.add(call.queryId);
    },
  };
}

/** The accounts of these hooks. A budget has the same one in every invoke, so a journal can tell budgets apart. */
export function accountsOf(hooks: readonly Hook[]): CountingAccount[] {
  return hooks.flatMap(({ budgetAccount: account }) =>
    account ? cached(wrappers, account, () => countingOnce(account)) : [],
  );
}
