// What clients, workflows and activities say to each other. All of it is JSON, and lands in workflow history.
import type { Spending } from "../hooks/budget/ledger.js";

export const WORKFLOWS = { invoke: "jazInvoke", map: "jazMap", budget: "jazBudget", keep: "jazKeep" } as const;

/** A text of any length: itself if it is short, or else the id of the workflows that keep it. */
export type Parcel = { readonly text: string } | { readonly kept: string };

/** What holds for every invoke of a job. */
export interface JobFacts {
  readonly id: string;
  /** Begins the id of every other workflow of the job. It has a random part, in case the job's id is used again. */
  readonly prefix: string;
  readonly budget?: Partial<Spending>;
  readonly maxDepth?: number;
  readonly failoverMs: number;
}

export const budgetIdOf = (job: JobFacts): string => `${job.prefix}/budget`;

/** One invoke, as a workflow gets it. */
export interface Task {
  readonly job: JobFacts;
  readonly key: string;
  readonly depth: number;
  /** The workflow that waits for it. */
  readonly parent?: string;
  /** Holds a list of `Work`, of which `index` picks one. */
  readonly work: Parcel;
  readonly index: number;
}

export interface Batch {
  readonly job: JobFacts;
  readonly pages: readonly { readonly work: Parcel; readonly count: number }[];
  readonly concurrency: number;
}

export interface Outcome {
  /** What was returned or, with `error`, thrown. */
  readonly value?: Parcel;
  readonly error?: { readonly name: string; readonly message: string };
  /** The error ends the invokes above this one too. */
  readonly fatal?: boolean;
  /** The budget refused a call of this invoke, but may still cover a smaller item of the batch. */
  readonly budgetRemains?: boolean;
}

export interface Counts {
  readonly done: number;
  readonly failed: number;
  /** Of a batch. */
  readonly total?: number;
}

/** The result of a workflow, or the detail of its failure. */
export interface Ending {
  readonly outcome: Outcome;
  readonly log: Log;
  readonly counts: Counts;
  readonly budgetId?: string;
}

/** Each step down from a workflow's own invoke: a turn, and how many invokes that turn had started before. */
export type Place = readonly (readonly [turn: number, order: number])[];

export type Answer = boolean | string;

export type Entry =
  | { readonly lines: Parcel }
  | { readonly started: string; readonly place?: Place; readonly item?: number }
  | { readonly ended: string; readonly outcome: Outcome; readonly log: Log }
  | { readonly answered: string; readonly answer: Answer };

/** A workflow's entries, oldest first. `earlier` names a workflow that keeps a `Log` of those before them. */
export interface Log {
  readonly earlier?: string;
  readonly entries: readonly Entry[];
}

/** A tool call that waits for an answer. */
export interface Ask {
  readonly id: string;
  readonly name: string;
  readonly preview: string;
  readonly argument?: Parcel;
}

export type Request =
  | { readonly start: string; readonly task: Task; readonly place: Place }
  | { readonly ask: Ask }
  | { readonly withdraw: string };

/** The argument of the activity. Each one that a workflow starts has a new `epoch`, and only the latest may write. */
export interface Shift {
  readonly task: Task;
  readonly epoch: number;
  readonly log: Log;
}

/** The result of the activity. With neither `outcome` nor `heard`, another goes on at once. */
export interface ShiftEnd {
  readonly lines?: Parcel;
  readonly outcome?: Outcome;
  /** It has nothing to do until there is more news than this. */
  readonly heard?: number;
}

/** The `post` update. `number` lets the workflow ignore one that arrives twice. */
export interface Post {
  readonly epoch: number;
  readonly number: number;
  readonly lines?: Parcel;
  readonly requests: readonly Request[];
}

/** The `listen` update, which waits for more news than was `heard`, or until there is a hand-over to tell of. */
export interface Listen {
  readonly epoch: number;
  readonly heard: number;
  readonly handingOver: boolean;
}

export type News = { readonly id: string } & ({ readonly outcome: Outcome } | { readonly answer: Answer });

/** The reply to the `post` and `listen` updates. With `handOver`, the history is long and the activity should end. */
export interface Reply {
  readonly news: readonly News[];
  readonly handOver: boolean;
}

/** The reply to the `status` query. */
export interface Status {
  readonly counts: Counts;
  readonly children: readonly string[];
  readonly asks: readonly Ask[];
  readonly budgetId?: string;
}

/** The `exchange` update of a budget. Each model call has an id, and goes through these in order. */
export interface Exchange {
  /** With `least`, the use of its shortest reply, a call that can never fit is answered without waiting for others. */
  readonly claims: readonly (readonly [id: string, most: Spending, least?: Spending])[];
  readonly inFlight: readonly string[];
  readonly charges: readonly (readonly [id: string, used: Spending])[];
}

/** The claims that may go ahead, each with what had been spent by then. */
export type Grants = readonly (readonly [id: string, spent: Spending])[];

/** The leading items whose JSON fits in a number of characters, and at least one. */
export function fitting<T>(items: readonly T[], chars: number): T[] {
  let left = chars;
  const over = items.findIndex((item) => {
    left -= JSON.stringify(item).length;
    return left < 0;
  });
  return items.slice(0, over < 0 ? items.length : Math.max(over, 1));
}
