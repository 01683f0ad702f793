import { cached } from "../../values/once.js";
import { reasonOf } from "../connection.js";
import { type ActivityInput, type ActivityResult, budgetIdOf } from "../messages.js";
import { BudgetClient } from "./budget-client.js";
import { InvokeActivity, type WorkerContext } from "./invoke-activity.js";

export const HEARTBEAT_MS = 1_000;

interface ActivityContext {
  readonly info: { readonly workflowExecution?: { workflowId: string; runId: string } };
  readonly cancellationSignal: AbortSignal;
  readonly cancellationDetails?: { readonly cancelRequested: boolean };
  heartbeat(): void;
}

/** Runs this worker's invoke activities: sends their heartbeats, and shares one budget client for each job. */
export class ActivityRegistry {
  readonly #running = new Map<InvokeActivity, Promise<unknown>>();
  readonly #budgets = new Map<string, { budget: BudgetClient; users: number }>();
  #stopping = false;

  constructor(private readonly worker: WorkerContext) {}

  async run(input: ActivityInput, sdkContext: ActivityContext): Promise<ActivityResult> {
    const { workflowExecution } = sdkContext.info;
    if (this.#stopping || !workflowExecution) return {};
    const { job } = input.task;
    const activity = new InvokeActivity(this.worker, input, workflowExecution);
    const heartbeat = setInterval(() => sdkContext.heartbeat(), HEARTBEAT_MS);
    sdkContext.cancellationSignal.addEventListener("abort", () => {
      if (sdkContext.cancellationDetails?.cancelRequested) activity.cancel();
      else activity.abandon(sdkContext.cancellationSignal.reason);
    });
    const budgetId = budgetIdOf(job);
    const newBudget = () => ({ budget: new BudgetClient(this.worker.client, job), users: 0 });
    const shared = cached(this.#budgets, budgetId, newBudget);
    shared.users++;
    try {
      const running = activity.run(job.budget && shared.budget);
      this.#running.set(activity, running);
      return await running;
    } catch (error) {
      this.worker.warn(`${workflowExecution.workflowId} is left to another worker: ${reasonOf(error)}.`);
      throw error;
    } finally {
      clearInterval(heartbeat);
      this.#running.delete(activity);
      if (--shared.users === 0) this.#budgets.delete(budgetId);
    }
  }

  async handOver(): Promise<void> {
    this.#stopping = true;
    for (const activity of this.#running.keys()) activity.handOver();
    await Promise.allSettled(this.#running.values());
  }
}
