import { condition, continueAsNew, workflowInfo } from "@temporalio/workflow";
import type { Spending } from "../../hooks/budget/ledger.js";
import type { Exchange, JobFacts } from "../messages.js";
import { Accounts, type Books } from "./accounts.js";
import { onQuery, onSignal, onUpdate } from "./handlers.js";
import { outlast } from "./watch.js";

/** One budget for a whole job. No update waits here, because Temporal allows only ten in flight. */
export async function jazBudget(job: JobFacts, books?: Books): Promise<Spending> {
  const accounts = new Accounts({ limits: job.budget ?? {}, leaseMs: job.failoverMs }, books);
  let closed = false;
  const close = () => {
    closed = true;
  };
  onUpdate("exchange", (exchange: Exchange) => accounts.exchange(exchange, Date.now()));
  onQuery("spent", () => accounts.spentAt(Date.now()));
  onSignal("close", close);
  outlast(job.id).then(close, close);
  await condition(() => closed || workflowInfo().continueAsNewSuggested);
  return closed ? accounts.spentAt(Infinity) : continueAsNew(job, accounts.books);
}
