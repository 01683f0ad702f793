// What a store holds of a conversation. docs/reference/conversation-format.md describes it.
import { z } from "zod";
import { NO_CHECKPOINT } from "../core/checkpoint.js";
import { count, error, parseWith, statedUsage, time, value } from "../journal/schemas.js";
import { checkpoint, lostVariables } from "../journal/storage/checkpoints.js";
import type { RecordedOutcome } from "../journal/tree.js";

const VERSION = 1;
const TYPE = "jaz-ts conversation";
export const HEADER = JSON.stringify({ type: TYPE, version: VERSION });

const text = z.string();
/** A hash of each input's preview, as the model last saw it. */
const previews = z.array(z.tuple([text, text]));

const endedMessage = z.object({
  index: count,
  id: text,
  text,
  time,
  end: time.optional(),
  /** The range `[from, to)` of the checkpoint's history that has its turns. */
  turns: z.tuple([count, count]).optional(),
  usage: statedUsage.optional(),
  outcome: z.enum(["returned", "failed", "cancelled", "abandoned"]),
  value: value.optional(),
  error: error.optional(),
  unsaved: lostVariables.optional(),
});

const state = z.object({
  type: z.literal("state"),
  /** New at each write, so that a process can tell whether its REPL is still the latest. */
  revision: text,
  checkpoint,
  previews,
  messageCount: count,
  /** The latest messages. Those before them are in the archive. */
  messages: z.array(endedMessage),
  /** The ids of the latest messages that were given one, archived or not. */
  ids: z.array(text),
  /** Whether each call of the last message was approved. */
  answers: z.array(z.tuple([text, z.boolean()])).optional(),
});

const message = z.object({
  type: z.literal("message"),
  id: text,
  hasGivenId: z.boolean(),
  isCode: z.boolean(),
  text,
  time,
  /** What the sender passed with it that cannot be stored: the type of `returns`, and names. */
  returns: text.optional(),
  inputs: z.array(text),
  hooks: z.array(text),
});

const pendingCall = z.object({ callId: text, name: text, argument: value, digest: text });

const ownLine = z.discriminatedUnion("type", [
  state,
  message,
  z.object({ type: z.literal("previews"), previews }),
  z.object({ type: z.literal("paused"), calls: z.array(pendingCall) }),
  z.object({ type: z.literal("answer"), callId: text, answer: z.union([z.boolean(), text]) }),
]);

export type ConversationLine<Type extends string = string> = Extract<z.infer<typeof ownLine>, { type: Type }>;
export type ConversationState = ConversationLine<"state">;
export type EndedMessage = z.infer<typeof endedMessage>;
export type StoredCall = z.infer<typeof pendingCall>;
export type InputPreviews = z.infer<typeof previews>;

/** A message that has not ended, with all that was stored after it. */
export interface OpenMessage extends ConversationLine<"message"> {
  readonly journal: string[];
  /** How each model call in the journal ended, by its id. */
  readonly queries: Map<string, RecordedOutcome>;
  previews?: InputPreviews;
  /** Every call that has waited, by its id. */
  readonly calls: Map<string, StoredCall>;
  readonly answers: Map<string, boolean | string>;
  /** The calls that wait now. None, unless the message is paused. */
  pending: readonly StoredCall[];
}

export interface ConversationRecord {
  state: ConversationState;
  open?: OpenMessage;
}

const NEW_STATE: ConversationState = {
  type: "state",
  revision: "",
  checkpoint: NO_CHECKPOINT,
  previews: [],
  messageCount: 0,
  messages: [],
  ids: [],
};

const OWN_TYPES: readonly unknown[] = ownLine.options.map(({ shape }) => shape.type.value);

/** Adds a line that follows the header. Any that is not the conversation's own belongs to the open message's journal. */
export function applyLine(record: ConversationRecord, text: string): void {
  const data = JSON.parse(text);
  const line = OWN_TYPES.includes(data?.type) ? parseWith(ownLine, data) : undefined;
  if (line?.type === "state") return void Object.assign(record, { state: line, open: undefined });
  if (line?.type === "message") {
    record.open = { ...line, journal: [], queries: new Map(), calls: new Map(), answers: new Map(), pending: [] };
    return;
  }
  const { open } = record;
  if (!open) throw new Error("it belongs to no message");
  // A run that fails before its turn has begun adds only lines that reopen and end it.
  if (line?.type === "paused") open.pending = line.calls;
  else if (!/^(reopen|end)$/.test(data?.type))
    open.pending = line?.type === "answer" ? open.pending.filter(({ callId }) => callId !== line.callId) : [];
  for (const call of open.pending) open.calls.set(call.callId, call);
  if (data?.type === "query") open.queries.set(data.id, { sent: data.sent });
  else if (data?.type === "reply")
    Object.assign(open.queries.get(data.query) ?? {}, { reply: data.reply, error: data.error });
  if (!line) open.journal.push(text);
  else if (line.type === "previews") open.previews = line.previews;
  else if (line.type === "answer") open.answers.set(line.callId, line.answer);
}

function checkHeader(line: string): void {
  const { type, version } = JSON.parse(line) ?? {};
  if (type !== TYPE) throw new Error("it is not a conversation's header");
  if (version !== VERSION)
    throw new Error(`it has version ${JSON.stringify(version)}, and this release reads ${VERSION}; upgrade jaz-ts`);
}

/** Throws an error that names the first line that cannot be read. */
function eachLine(lines: readonly string[], read: (line: string) => void): void {
  for (const [at, line] of lines.entries()) {
    try {
      if (at === 0) checkHeader(line);
      else if (line.trim() !== "") read(line);
    } catch (cause) {
      throw new Error(`line ${at + 1}: ${cause instanceof SyntaxError ? "it is not JSON" : (cause as Error).message}`);
    }
  }
}

export function parseRecord(lines: readonly string[]): ConversationRecord {
  const record: ConversationRecord = { state: NEW_STATE };
  eachLine(lines, (line) => applyLine(record, line));
  return record;
}

/** A message is there twice if the process died between archiving it and storing the state without it. */
export function parseArchive(lines: readonly string[]): Map<number, EndedMessage> {
  const messages = new Map<number, EndedMessage>();
  eachLine(lines, (line) => {
    const ended = parseWith(endedMessage, JSON.parse(line));
    messages.set(ended.index, ended);
  });
  return messages;
}
