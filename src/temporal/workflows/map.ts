import { condition, patched } from "@temporalio/workflow";
import { CANCELLED } from "../endings.js";
import type { Batch, Ending, Outcome, Task } from "../messages.js";
import { type Carried, Family } from "./family.js";

/** All that one workflow task starts must fit in one message to the server. */
const STARTS_AT_ONCE = 100;

interface Progress {
  next: number;
  /** Why no further item is started. */
  halted?: Outcome;
}

function taskFor({ job, pages }: Batch, item: number): Task {
  let index = item;
  for (const { work, count } of pages) {
    if (index < count) return { job, key: `${job.id}/${item}`, depth: 1, parent: job.id, work, index };
    index -= count;
  }
  throw new RangeError(`The batch has no item ${item}.`);
}

/** Runs each item as a child workflow, so many at a time. */
export function jazMap(batch: Batch, carried?: Carried, progress: Progress = { next: 0 }): Promise<Ending> {
  const { job, pages, concurrency } = batch;
  const total = pages.reduce((sum, { count }) => sum + count, 0);
  const onEnd = (_: string, { error, fatal, budgetRemains }: Outcome) => {
    if (!fatal || error?.name !== "BudgetExhaustedError") return;
    // A worker of release 0.1.0 halts the batch in any case, and may have run this workflow beside newer ones.
    if (!(budgetRemains && patched("large-item-fails-alone"))) progress.halted ??= { error };
  };
  return Family.run({ job, total, onEnd }, carried, async (family) => {
    const more = () => progress.next < total && !progress.halted;
    const canStart = () => more() && family.children.size < concurrency;
    const finished = () => !more() && family.children.size === 0;
    for (;;) {
      await condition(() => family.cancelled || family.isLong || finished() || canStart());
      if (family.cancelled) return family.close(CANCELLED);
      if (finished()) return family.close(progress.halted ?? {});
      if (family.isLong) await family.renew((carry) => [batch, carry, progress]);
      const starts: Promise<unknown>[] = [];
      while (!family.cancelled && canStart() && starts.length < STARTS_AT_ONCE) {
        const item = progress.next++;
        starts.push(family.start(`${job.prefix}/${item}`, taskFor(batch, item), { item }));
      }
      if (starts.length === STARTS_AT_ONCE) await Promise.all(starts);
    }
  });
}
