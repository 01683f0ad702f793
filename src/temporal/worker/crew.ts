import { reasonOf } from "../connection.js";
import { budgetIdOf, type Shift, type ShiftEnd } from "../messages.js";
import { Purse } from "./purse.js";
import { ShiftRun, type Workplace } from "./shift.js";

export const HEARTBEAT_MS = 1_000;

interface Activity {
  readonly info: { readonly workflowExecution?: { workflowId: string; runId: string } };
  readonly cancellationSignal: AbortSignal;
  readonly cancellationDetails?: { readonly cancelRequested: boolean };
  heartbeat(): void;
}

/** The shifts that run on this worker. */
export class Crew {
  readonly #shifts = new Map<ShiftRun, Promise<unknown>>();
  readonly #purses = new Map<string, { purse: Purse; users: number }>();
  #stopping = false;

  constructor(private readonly place: Workplace) {}

  async run(shift: Shift, activity: Activity): Promise<ShiftEnd> {
    const { workflowExecution } = activity.info;
    if (this.#stopping || !workflowExecution) return {};
    const { job } = shift.task;
    const run = new ShiftRun(this.place, shift, workflowExecution);
    const beat = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
    activity.cancellationSignal.addEventListener("abort", () => {
      if (activity.cancellationDetails?.cancelRequested) run.cancel();
      else run.lose(activity.cancellationSignal.reason);
    });
    const budgetId = budgetIdOf(job);
    const shared = this.#purses.get(budgetId) ?? { purse: new Purse(this.place.client, job), users: 0 };
    this.#purses.set(budgetId, shared);
    shared.users++;
    try {
      const running = run.run(job.budget && shared.purse);
      this.#shifts.set(run, running);
      return await running;
    } catch (error) {
      this.place.warn(`${workflowExecution.workflowId} is left to another worker: ${reasonOf(error)}.`);
      throw error;
    } finally {
      clearInterval(beat);
      this.#shifts.delete(run);
      if (--shared.users === 0) this.#purses.delete(budgetId);
    }
  }

  async handOver(): Promise<void> {
    this.#stopping = true;
    for (const run of this.#shifts.keys()) run.handOver();
    await Promise.allSettled(this.#shifts.values());
  }
}
