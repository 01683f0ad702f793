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

/** Downloads an outcome. The returned function deserializes it, and returns the value or throws the error. */
export async function loadOutcome(
  { value, error }: InvokeOutcome,
  read: (ref: PayloadRef) => Promise<string>,
  names: NameTable,
): Promise<() => unknown> {
  const text = value && (await read(value));
  return () => {
    if (!error) return text && deserialize(text, names);
    if (text) throw toError(deserialize(text, names));
    throw errorFromSummary(error);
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
