import { condition, patched } from "@temporalio/workflow";
import type { BatchTask, InvokeOutcome, InvokeTask, WorkflowResult } from "../messages.js";
import { CANCELLED } from "../workflow-results.js";
import { type CarriedState, WorkflowState } from "./workflow-state.js";

/** The children that one workflow task starts must fit in one gRPC message. */
const MAX_STARTS_AT_ONCE = 100;

/** Stored in the history when the workflow continues as new. */
interface BatchProgress {
  next: number;
  /** Why no further item is started. */
  halted?: InvokeOutcome;
}

function taskFor({ job, pages }: BatchTask, item: number): InvokeTask {
  let index = item;
  for (const { work, count } of pages) {
    if (index < count) return { job, key: `${job.id}/${item}`, depth: 1, parent: job.id, work, index };
    index -= count;
  }
  throw new RangeError(`The batch has no item ${item}.`);
}

/** Runs each item as a child workflow, `concurrency` at a time. */
export function jazMap(
  batch: BatchTask,
  carried?: CarriedState,
  progress: BatchProgress = { next: 0 },
): Promise<WorkflowResult> {
  const { job, pages, concurrency } = batch;
  const total = pages.reduce((sum, { count }) => sum + count, 0);
  const onChildEnd = (_: string, { error, fatal, budgetRemains }: InvokeOutcome) => {
    if (!fatal || error?.name !== "BudgetExhaustedError") return;
    // A worker of release 0.1.0 halts the batch in any case, and may have run this workflow beside newer ones.
    if (!(budgetRemains && patched("large-item-fails-alone"))) progress.halted ??= { error };
  };
  return WorkflowState.run({ job, total, onChildEnd }, carried, async (state) => {
    const more = () => progress.next < total && !progress.halted;
    const canStart = () => more() && state.children.size < concurrency;
    const finished = () => !more() && state.children.size === 0;
    for (;;) {
      await condition(() => state.cancelled || state.isHistoryLong || finished() || canStart());
      if (state.cancelled) return state.close(CANCELLED);
      if (finished()) return state.close(progress.halted ?? {});
      if (state.isHistoryLong) await state.continueAsNew((carry) => [batch, carry, progress]);
      const starts: Promise<unknown>[] = [];
      while (!state.cancelled && canStart() && starts.length < MAX_STARTS_AT_ONCE) {
        const item = progress.next++;
        starts.push(state.startChild(`${job.prefix}/${item}`, taskFor(batch, item), { item }));
      }
      if (starts.length === MAX_STARTS_AT_ONCE) await Promise.all(starts);
    }
  });
}
