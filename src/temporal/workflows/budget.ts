import { condition, continueAsNew, workflowInfo } from "@temporalio/workflow";
import type { Spending } from "../../hooks/budget/ledger.js";
import type { BudgetExchange, JobConfig } from "../messages.js";
import { type BudgetSnapshot, BudgetState } from "./budget-state.js";
import { waitForJobToClose } from "./local-activities.js";
import { onQuery, onSignal, onUpdate } from "./set-handler.js";

/** Holds a job's budget. Workers poll rather than wait in an update, because Temporal allows only ten in flight. */
export async function jazBudget(job: JobConfig, snapshot?: BudgetSnapshot): Promise<Spending> {
  const state = new BudgetState({ limits: job.budget ?? {}, leaseMs: job.failoverMs }, snapshot);
  let closed = false;
  const close = () => {
    closed = true;
  };
  onUpdate("exchange", (exchange: BudgetExchange) => state.exchange(exchange, Date.now()));
  // Once the job has ended, no worker will report a reserved call, so each counts for all that it reserved.
  const spent = () => state.spentAt(closed ? Infinity : Date.now());
  onQuery("spent", spent);
  onSignal("close", close);
  waitForJobToClose(job.id).then(close, close);
  await condition(() => closed || workflowInfo().continueAsNewSuggested);
  return closed ? spent() : continueAsNew(job, state.snapshot);
}
