// The messages between clients, workflows and activities. They are stored as JSON in workflow histories, which later
// releases must replay, so never rename a field, or a workflow, activity, update, signal or query.
import type { Spending } from "../hooks/budget/ledger.js";

export const WORKFLOWS = { invoke: "jazInvoke", map: "jazMap", budget: "jazBudget", keep: "jazKeep" } as const;

/** A text of any length: inline if short, or else `kept`, the id of the `jazKeep` workflow that stores it. */
export type PayloadRef = { readonly text: string } | { readonly kept: string };

/** The settings that all invokes of a job share. */
export interface JobConfig {
  readonly id: string;
  /** Prefixes the ids of the job's other workflows. It has a random part, in case the job's id is reused. */
  readonly prefix: string;
  readonly budget?: Partial<Spending>;
  readonly maxDepth?: number;
  readonly failoverMs: number;
}

export const budgetIdOf = (job: JobConfig): string => `${job.prefix}/budget`;

/** The argument of the `jazInvoke` workflow. */
export interface InvokeTask {
  readonly job: JobConfig;
  readonly key: string;
  readonly depth: number;
  /** The id of the parent workflow. */
  readonly parent?: string;
  /** A JSON array of `InvokeArgs`, of which `index` selects one. */
  readonly work: PayloadRef;
  readonly index: number;
}

/** The argument of the `jazMap` workflow. Each page is a JSON array of `count` `InvokeArgs`. */
export interface BatchTask {
  readonly job: JobConfig;
  readonly pages: readonly { readonly work: PayloadRef; readonly count: number }[];
  readonly concurrency: number;
}

export interface InvokeOutcome {
  /** The returned value or, if `error` is set, the thrown one. */
  readonly value?: PayloadRef;
  readonly error?: { readonly name: string; readonly message: string };
  /** Of a child's error: its `history` and `usage`, as JSON. */
  readonly details?: PayloadRef;
  /** The error also ends this invoke's ancestors. */
  readonly fatal?: boolean;
  /** The budget refused a call of this invoke, but may still cover a smaller item of the batch. */
  readonly budgetRemains?: boolean;
}

export interface ChildCounts {
  readonly done: number;
  readonly failed: number;
  /** The number of items. Only a batch has it. */
  readonly total?: number;
}

/** The result of a workflow, or the detail of its failure. */
export interface WorkflowResult {
  readonly outcome: InvokeOutcome;
  readonly log: WorkflowLog;
  readonly counts: ChildCounts;
  readonly budgetId?: string;
}

/** The path from a workflow's root invoke to a child, stored as `place`. `order` is the start order within a turn. */
export type ChildPosition = readonly (readonly [turn: number, order: number])[];

/** `true` approves a tool call. `false` or a reason refuses it. */
export type ApprovalAnswer = boolean | string;

/** Journal lines, or the id of a child that started or ended, or the id of an approval that was answered. */
export type WorkflowLogEntry =
  | { readonly lines: PayloadRef }
  | { readonly started: string; readonly place?: ChildPosition; readonly item?: number }
  | { readonly ended: string; readonly outcome: InvokeOutcome; readonly log: WorkflowLog }
  | { readonly answered: string; readonly answer: ApprovalAnswer };

/** A workflow's entries, oldest first. `earlier` is the id of the `jazKeep` workflow that stores the previous page. */
export interface WorkflowLog {
  readonly earlier?: string;
  readonly entries: readonly WorkflowLogEntry[];
}

/** A tool call that waits for a client's approval. Stored fields call it an `ask`. */
export interface PendingApproval {
  readonly id: string;
  readonly name: string;
  readonly preview: string;
  readonly argument?: PayloadRef;
}

/**
 * An activity asks its workflow to start a child, to list an approval, or to cancel either one. `start` is the child's
 * workflow id, and `withdraw` the id of a child or an approval.
 */
export type WorkflowRequest =
  | { readonly start: string; readonly task: InvokeTask; readonly place: ChildPosition }
  | { readonly ask: PendingApproval }
  | { readonly withdraw: string };

/** The argument of the `runShift` activity. Each run gets a new `epoch`, and only the latest may send updates. */
export interface ActivityInput {
  readonly task: InvokeTask;
  readonly epoch: number;
  readonly log: WorkflowLog;
}

/** The activity's result. With neither `outcome` nor `heard` it is a handover: the next activity starts at once. */
export interface ActivityResult {
  readonly lines?: PayloadRef;
  readonly outcome?: InvokeOutcome;
  /** Suspends the invoke until the workflow has more notifications than this many. */
  readonly heard?: number;
}

/** The `post` update, which sends journal lines and requests. `number` lets the workflow ignore a duplicate. */
export interface PostUpdate {
  readonly epoch: number;
  readonly number: number;
  readonly lines?: PayloadRef;
  readonly requests: readonly WorkflowRequest[];
}

/** The `listen` update: a long poll for notifications after the first `heard`, or for a request to hand over. */
export interface ListenUpdate {
  readonly epoch: number;
  readonly heard: number;
  /** The activity already knows that it should hand over. */
  readonly handingOver: boolean;
}

/** Tells an activity that a child ended or that an approval was answered. The stored field is `news`. */
export type Notification = { readonly id: string } & (
  | { readonly outcome: InvokeOutcome }
  | { readonly answer: ApprovalAnswer }
);

/** The reply to the `post` and `listen` updates. With `handOver`, the history is long and the activity should end. */
export interface UpdateReply {
  readonly news: readonly Notification[];
  readonly handOver: boolean;
}

/** The reply to the `status` query. */
export interface WorkflowStatus {
  readonly counts: ChildCounts;
  readonly children: readonly string[];
  readonly asks: readonly PendingApproval[];
  readonly budgetId?: string;
}

/** The budget's `exchange` update. A model call is claimed, then renewed while in flight, and finally charged. */
export interface BudgetExchange {
  /** `most` is the usage to reserve. With `least`, its minimum, a call that can never fit is answered at once. */
  readonly claims: readonly (readonly [id: string, most: Spending, least?: Spending])[];
  readonly inFlight: readonly string[];
  readonly charges: readonly (readonly [id: string, used: Spending])[];
}

/** The claims that need not wait, each with the job's spending. From that, the worker works out whether to refuse. */
export type ClaimAnswers = readonly (readonly [id: string, spent: Spending])[];

/** What workflows call, on a worker, to inspect other workflows. */
export interface LocalActivities {
  /** Returns the ids of the workflows that have closed or do not exist. */
  closedAmong(workflowIds: readonly string[]): Promise<string[]>;
  endingOf(workflowId: string): Promise<WorkflowResult>;
}

/** The leading items whose JSON fits in `chars` characters. It always includes the first item. */
export function takeFitting<T>(items: readonly T[], chars: number): T[] {
  let left = chars;
  const over = items.findIndex((item) => {
    left -= JSON.stringify(item).length;
    return left < 0;
  });
  return items.slice(0, over < 0 ? items.length : Math.max(over, 1));
}
