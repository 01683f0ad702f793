import { randomUUID } from "node:crypto";
import type { Effects, HookEvent } from "../../core/hook.js";
import type { CallOutcome } from "./gate.js";
import type { Ledger } from "./ledger.js";
import type { UsageBound } from "./usage-bound.js";

/** How a hook that keeps records, such as a journal, tells a budget pool of model calls that were paid for earlier. */
export interface Account {
  readonly id: string;
  /** Says that the pool sees this call itself. */
  know(queryId: string): void;
  /** Counts the call, unless the pool knows it. */
  carry(queryId: string, demand: UsageBound, settlement: CallOutcome): void;
}

const PREFIX = "budgetPool ";

/** A handler that puts a pool's account on the blackboard. */
export function offerAccount(ledger: Ledger): () => Effects<"invokeSend"> {
  const known = new Set<string>();
  const account: Account = {
    id: randomUUID(),
    know: (queryId) => void known.add(queryId),
    carry(queryId, demand, settlement) {
      if (!known.has(queryId)) ledger.carry(demand, settlement);
      known.add(queryId);
    },
  };
  const write = { [PREFIX + account.id]: account };
  return () => ({ write });
}

/** The accounts of the pools that cover an invoke, outermost first. */
export const accountsOn = ({ blackboard }: HookEvent): Account[] =>
  Object.entries(blackboard).flatMap(([name, account]) => (name.startsWith(PREFIX) ? [account as Account] : []));
