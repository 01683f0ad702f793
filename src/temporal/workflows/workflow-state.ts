import {
  ApplicationFailure,
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  getExternalWorkflowHandle,
  sleep,
  startChild,
  workflowInfo,
} from "@temporalio/workflow";
import {
  budgetIdOf,
  type ChildCounts,
  type ChildPosition,
  type InvokeOutcome,
  type InvokeTask,
  type JobConfig,
  type PendingApproval,
  WORKFLOWS,
  type WorkflowLog,
  type WorkflowResult,
  type WorkflowStatus,
} from "../messages.js";
import { resultFromFailure } from "../workflow-results.js";
import { localActivities } from "./local-activities.js";
import { PagedLog } from "./paged-log.js";
import { onQuery } from "./set-handler.js";

/** The state that a workflow passes on when it continues as new. It is stored in the history. */
export interface CarriedState {
  readonly log: WorkflowLog;
  readonly children: readonly string[];
  readonly counts: ChildCounts;
}

interface WorkflowSetup {
  readonly job: JobConfig;
  readonly parent?: string;
  readonly total?: number;
  approvals?(): readonly PendingApproval[];
  onChildEnd(childId: string, outcome: InvokeOutcome): void;
}

/** The most of a log that stays inline in a result, since the parent copies the result into its history and log. */
const MAX_RESULT_LOG_CHARS = 16 * 2 ** 10;
/** Consecutive local activities share one workflow task, so one gRPC message. A timer splits them at this size. */
const MAX_COLLECTED_CHARS = 256 * 2 ** 10;
const POLL_MS = { minChildren: 250, maxChildren: 60_000, minParent: 15_000, maxParent: 300_000 };

/** The state that `jazInvoke` and `jazMap` have in common: the log, the running children, and how to shut down. */
export class WorkflowState {
  readonly pagedLog: PagedLog;
  /** By workflow id, each running child with a promise that resolves once it has started. */
  readonly children = new Map<string, Promise<unknown>>();
  cancelled = false;
  #counts: ChildCounts;
  /** Children started before the workflow continued as new. Temporal does not report their results to this run. */
  readonly #inherited: Set<string>;
  #pendingCommands = 0;
  #closing = false;

  private constructor(
    private readonly setup: WorkflowSetup,
    carried: CarriedState | undefined,
  ) {
    this.pagedLog = new PagedLog(setup.job, carried?.log);
    this.#counts = carried?.counts ?? { done: 0, failed: 0, total: setup.total };
    this.#inherited = new Set(carried?.children);
    for (const id of this.#inherited) this.children.set(id, Promise.resolve());
    onQuery("log", () => this.pagedLog.log);
    onQuery("status", (): WorkflowStatus => {
      const [children, asks] = [[...this.children.keys()], setup.approvals?.() ?? []];
      return { counts: this.#counts, children, asks, budgetId: this.#budgetId };
    });
  }

  /** Runs a workflow's body. Cancellation only sets `cancelled`, so that the body can shut down in order. */
  static run(
    setup: WorkflowSetup,
    carried: CarriedState | undefined,
    body: (state: WorkflowState) => Promise<WorkflowResult>,
  ): Promise<WorkflowResult> {
    const state = new WorkflowState(setup, carried);
    CancellationScope.current().cancelRequested.catch(() => {
      state.cancelled = true;
    });
    return CancellationScope.nonCancellable(async () => {
      const workflowId = state.#budgetId;
      if (workflowId && !carried) {
        await startChild(WORKFLOWS.budget, { workflowId, args: [setup.job], parentClosePolicy: "ABANDON" });
      }
      void state.#collectInherited();
      if (setup.parent) void state.#watchParent(setup.parent);
      return body(state);
    });
  }

  get #budgetId(): string | undefined {
    const { job, parent } = this.setup;
    return job.budget && !parent ? budgetIdOf(job) : undefined;
  }

  get isHistoryLong(): boolean {
    return workflowInfo().continueAsNewSuggested;
  }

  /** Uses `ABANDON`, because under any other policy the children would end when this workflow continues as new. */
  startChild(workflowId: string, task: InvokeTask, at: { place: ChildPosition } | { item: number }): Promise<unknown> {
    const options = { workflowId, parentClosePolicy: "ABANDON", cancellationType: "ABANDON" } as const;
    const starting = startChild(WORKFLOWS.invoke, { ...options, args: [task] });
    starting
      .then((child: { result(): Promise<WorkflowResult> }) => child.result())
      .catch((error: Error) => resultFromFailure(workflowId, error))
      .then((result: WorkflowResult) => this.#recordEnd(workflowId, result));
    const started = this.#track(starting);
    this.pagedLog.add({ started: workflowId, ...at });
    this.children.set(workflowId, started);
    return started;
  }

  cancelChild(workflowId: string): void {
    const started = this.children.get(workflowId);
    if (started) this.#track(started.then(() => getExternalWorkflowHandle(workflowId).cancel()));
  }

  /** Returns only if cancelled first. `makeArguments` is called last, so that it captures the final state. */
  async continueAsNew(makeArguments: (carried: CarriedState) => unknown[]): Promise<void> {
    await this.#drain(undefined);
    if (this.cancelled) return;
    await continueAsNew(
      ...makeArguments({ log: this.pagedLog.log, children: [...this.children.keys()], counts: this.#counts }),
    );
  }

  /** Cancels the remaining children and ends the workflow. An outcome with an error fails the workflow. */
  async close(outcome: InvokeOutcome): Promise<WorkflowResult> {
    this.#closing = true;
    for (const id of this.children.keys()) this.cancelChild(id);
    await condition(() => this.children.size === 0);
    const budgetId = this.#budgetId;
    if (budgetId) await this.#track(getExternalWorkflowHandle(budgetId).signal("close"));
    await this.#drain(MAX_RESULT_LOG_CHARS);
    const result: WorkflowResult = { outcome, log: this.pagedLog.log, counts: this.#counts, budgetId };
    if (outcome.error) throw ApplicationFailure.nonRetryable(outcome.error.message, outcome.error.name, result);
    return result;
  }

  async #drain(chars: number | undefined): Promise<void> {
    await condition(() => this.#pendingCommands === 0 && allHandlersFinished());
    await this.pagedLog.pageOut(chars);
  }

  /** Counts a command until it settles. Failure is ignored: it means that the target closed, which shows elsewhere. */
  #track(command: Promise<unknown>): Promise<unknown> {
    const done = () => this.#pendingCommands--;
    this.#pendingCommands++;
    return command.then(done, done);
  }

  async #recordEnd(id: string, { outcome, log }: WorkflowResult): Promise<void> {
    // Logging a result copies it into the history again, and many at once would exceed the history's size limit. So a
    // batch with a long history leaves them for its next run to collect.
    if (this.setup.total !== undefined && this.isHistoryLong) await condition(() => this.#closing);
    const kind = outcome.error ? "failed" : "done";
    this.#counts = { ...this.#counts, [kind]: this.#counts[kind] + 1 };
    this.children.delete(id);
    this.pagedLog.add({ ended: id, outcome, log });
    this.setup.onChildEnd(id, outcome);
    void this.pagedLog.pageOut();
  }

  async #collectInherited(): Promise<void> {
    for (let waitMs = POLL_MS.minChildren; this.#inherited.size > 0; ) {
      const closed = await localActivities.closedAmong([...this.#inherited]);
      let chars = 0;
      for (const id of closed) {
        const result = await localActivities.endingOf(id);
        await this.#recordEnd(id, result);
        this.#inherited.delete(id);
        chars += JSON.stringify(result).length;
        if (chars < MAX_COLLECTED_CHARS) continue;
        chars = 0;
        await sleep(1);
      }
      waitMs = closed.length > 0 ? POLL_MS.minChildren : Math.min(1.5 * waitMs, POLL_MS.maxChildren);
      await sleep(waitMs);
    }
  }

  /** A terminated parent cannot cancel its children, so each child polls its parent and cancels itself. */
  async #watchParent(parent: string): Promise<void> {
    for (let waitMs = POLL_MS.minParent; !this.cancelled; waitMs = Math.min(2 * waitMs, POLL_MS.maxParent)) {
      await sleep(waitMs);
      if ((await localActivities.closedAmong([parent])).length > 0) this.cancelled = true;
    }
  }
}
