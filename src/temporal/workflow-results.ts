// Workflow code imports this file, so it must not import Node's modules.
import type { InvokeOutcome, WorkflowResult } from "./messages.js";

export const CANCELLED: InvokeOutcome = { error: { name: "CancelledError", message: "The run was cancelled." } };

export const clusterFailure = (message: string): InvokeOutcome => ({ error: { name: "ClusterError", message } });

export const resultWithoutLog = (outcome: InvokeOutcome): WorkflowResult => ({
  outcome,
  log: { entries: [] },
  counts: { done: 0, failed: 0 },
});

/** Extracts the result from a failed workflow's error. A workflow that was stopped from outside leaves no log. */
export function resultFromFailure(workflowId: string, error: Error): WorkflowResult {
  const cause = (error.cause ?? error) as Error & { details?: Partial<WorkflowResult>[] };
  const detail = cause.details?.[0];
  if (detail?.outcome && detail.log) return detail as WorkflowResult;
  if (cause.name === "CancelledFailure") return resultWithoutLog(CANCELLED);
  const how = cause.name === "TerminatedFailure" ? "was terminated" : `was stopped (${cause.message})`;
  return resultWithoutLog(clusterFailure(`The workflow ${workflowId} ${how}.`));
}
