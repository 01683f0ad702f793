import type { Spending } from "../../hooks/budget/ledger.js";
import type { Trace } from "../../journal/trace.js";
import type { TextStream } from "../../values/terminal-text.js";

/** An invoke or a batch that runs on the workers. */
export interface Job<Result> {
  readonly id: string;
  /** Waits for the end. `signal` stops the waiting, not the job. `progress` draws a bar, by default on stderr. */
  result(options?: { progress?: boolean | TextStream; signal?: AbortSignal }): Promise<Result>;
  status(): Promise<JobStatus>;
  /** Asks every invoke of the job to stop. `result` settles once they have. */
  cancel(): Promise<void>;
  /** The tool calls, at any depth, that `askClient` holds back. */
  approvals(): Promise<PendingCall[]>;
  /** The whole tree so far, as `readTrace` gives it. */
  trace(): Promise<Trace>;
  /** Writes the whole tree as one journal, for `jaz view` and `jaz export`. It replaces the file. */
  saveTrace(path: string | URL): Promise<void>;
}

export interface JobStatus {
  readonly state: "running" | "done" | "failed" | "cancelled";
  /** These three count a batch's items, or the child workflows of a single invoke. */
  readonly running: number;
  readonly done: number;
  readonly failed: number;
  /** The size of a batch. */
  readonly total?: number;
  /** Present if the job has a budget. */
  readonly spent?: Spending;
}

export interface PendingCall {
  /** With `workflowId`, what Temporal's own tools need to answer it. */
  readonly id: string;
  readonly workflowId: string;
  /** The tool's name. */
  readonly name: string;
  /** A copy, or undefined if the argument cannot travel. */
  readonly argument: unknown;
  /** The argument on one line, which may be cut. */
  readonly preview: string;
  approve(): Promise<void>;
  /** The agent reads the reason. */
  refuse(reason?: string): Promise<void>;
}
