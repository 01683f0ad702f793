import { restoreTurn, type SavedTurn, saveTurn } from "../core/checkpoint.js";
import { errorForAgent } from "../core/failure.js";
import { detailReader, type FailureDetails } from "../core/failure-details.js";
import type { RunUsage } from "../core/usage.js";
import { storeError } from "../journal/stored-errors.js";
import { toError } from "../values/errors.js";
import { clip } from "../values/text.js";
import { hasErrorName, type SdkClient } from "./connection.js";
import type { InvokeOutcome, PayloadRef, WorkflowResult } from "./messages.js";
import type { PayloadWriter } from "./payloads.js";
import type { SecretRedactor } from "./secrets.js";
import { deserialize, errorFromSummary, type NameTable, serialize } from "./serialize.js";
import { resultFromFailure } from "./workflow-results.js";

const MAX_MESSAGE_CHARS = 2_000;

export function errorOutcome(
  error: Error,
  { writer, redactor, names }: { writer: PayloadWriter; redactor: SecretRedactor; names: NameTable },
): InvokeOutcome {
  const { name, message } = storeError(error);
  const summary = {
    name: clip(redactor.redact(name), 100),
    message: clip(redactor.redact(message), MAX_MESSAGE_CHARS),
  };
  try {
    return { error: summary, value: writer.toRef(serialize(error, "error", names)) };
  } catch {
    // The error has a field that cannot be serialized, so only its name and message are sent.
    return { error: summary };
  }
}

/** The details of a child's error, which are not among the fields that are serialized. */
export function detailsText(error: Error & FailureDetails, withHistory: boolean): string {
  const detail = <Name extends keyof FailureDetails>(name: Name) => detailReader(error, name) && error[name];
  return JSON.stringify({
    history: withHistory ? detail("history")?.map(saveTurn) : undefined,
    usage: detail("usage"),
  });
}

function withDetailsFrom(text: string, error: Error): Error {
  const { history, usage } = JSON.parse(text) as { history?: SavedTurn[]; usage?: RunUsage };
  return errorForAgent(error, {
    history: history?.map(restoreTurn),
    usage: usage && { ...usage, costUsd: usage.costUsd },
  });
}

/** Downloads an outcome. The returned function deserializes it, and returns the value or throws the error. */
export async function loadOutcome(
  { value, error, details }: InvokeOutcome,
  read: (ref: PayloadRef) => Promise<string>,
  names: NameTable,
): Promise<() => unknown> {
  const text = value && (await read(value));
  const detailText = details && (await read(details));
  return () => {
    if (!error) return text && deserialize(text, names);
    const thrown = text ? toError(deserialize(text, names)) : errorFromSummary(error);
    throw detailText ? withDetailsFrom(detailText, thrown) : thrown;
  };
}

/** Waits for a workflow to close. */
export async function awaitResult(client: SdkClient, workflowId: string): Promise<WorkflowResult> {
  try {
    return await client.workflow.getHandle(workflowId).result();
  } catch (error) {
    if (hasErrorName(error, "WorkflowFailedError")) return resultFromFailure(workflowId, error);
    throw error;
  }
}
