import type { ConversationFacts } from "../core/hook-events.js";
import type { LostVariable } from "../core/repl.js";
import { quote } from "../journal/quote.js";
import { reviveError } from "../journal/stored-errors.js";
import { decode } from "../journal/stored-values.js";
import { withoutUndefined } from "../journal/tree.js";
import { CancelledError, UsageError } from "../values/errors.js";
import type { EndedMessage } from "./format.js";
import { type ConversationAddress, endedMessages, readRecord } from "./stored-conversation.js";

/** One message of the user's, and how it ended. */
export interface ConversationMessage {
  readonly id: string;
  readonly text: string;
  /** When it was sent, in milliseconds since 1970. */
  readonly time: number;
  /**
   * `paused`: it waits for approval. `unfinished`: it is running, or its process or store failed. `abandoned`: another
   * message was sent while it was paused or unfinished.
   */
  readonly outcome: "returned" | "failed" | "cancelled" | "abandoned" | "paused" | "unfinished";
  /** A copy of what was returned. */
  readonly value?: unknown;
  /** In place of a value that could not be stored, such as a function. */
  readonly preview?: string;
  readonly error?: { readonly name: string; readonly message: string };
  /** The agent's variables that could not be stored after it, and so last only as long as the REPL. */
  readonly unsaved?: readonly LostVariable[];
}

export const factsOf = (
  { id }: ConversationAddress,
  { id: messageId, text, isCode }: { id: string; text: string; isCode?: boolean },
): ConversationFacts => ({ id, messageId, text, ...(isCode && { isCode }) });

function toPublic({ index, end, turns, usage, value, ...message }: EndedMessage): ConversationMessage {
  const result = value && (value.encoded === undefined ? { preview: value.preview } : { value: decode(value.encoded) });
  return { ...withoutUndefined(message), ...result };
}

export async function readMessages(address: ConversationAddress): Promise<ConversationMessage[]> {
  const { state, open } = await readRecord(address);
  const ended = (await endedMessages(address, state)).map(toPublic);
  if (!open || open.isCode) return ended;
  const { id, text, time, pending } = open;
  return [...ended, { id, text, time, outcome: pending.length > 0 ? "paused" : "unfinished" }];
}

/** Gives again what a message gave when it ended. */
export function outcomeOf({ id, value, error }: EndedMessage): unknown {
  if (value?.encoded !== undefined) return decode(value.encoded);
  if (error) throw reviveError(error);
  if (!value) throw new CancelledError(`The message ${quote(id)} was abandoned for a later one.`);
  throw new UsageError(`The message ${quote(id)} has been answered, and only a preview of the answer could be stored.`);
}
