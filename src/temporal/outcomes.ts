import { storeError } from "../journal/stored-errors.js";
import { toError } from "../values/errors.js";
import { clip } from "../values/text.js";
import { type Client, isNamed } from "./connection.js";
import { endingIn } from "./endings.js";
import type { Ending, Outcome, Parcel } from "./messages.js";
import type { Sender } from "./parcels.js";
import type { Veil } from "./secrets.js";
import { errorNamed, type Names, pack, unpack } from "./travel.js";

const MESSAGE_CHARS = 2_000;

export function failure(error: Error, { sender, veil, names }: { sender: Sender; veil: Veil; names: Names }): Outcome {
  const { name, message } = storeError(error);
  const brief = { name: clip(veil.hide(name), 100), message: clip(veil.hide(message), MESSAGE_CHARS) };
  try {
    return { error: brief, value: sender.wrap(pack(error, "error", names)) };
  } catch {
    // It holds something live, so its other fields stay behind.
    return { error: brief };
  }
}

/** Gives a function that makes the result, or throws the error. */
export async function openOutcome(
  { value, error }: Outcome,
  open: (parcel: Parcel) => Promise<string>,
  names: Names,
): Promise<() => unknown> {
  const text = value && (await open(value));
  return () => {
    if (!error) return text && unpack(text, names);
    if (text) throw toError(unpack(text, names));
    throw errorNamed(error);
  };
}

/** Waits for a workflow to close. */
export async function endingOf(client: Client, workflowId: string): Promise<Ending> {
  try {
    return await client.workflow.getHandle(workflowId).result();
  } catch (error) {
    if (isNamed(error, "WorkflowFailedError")) return endingIn(workflowId, error);
    throw error;
  }
}
