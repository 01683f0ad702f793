// The state that a message leaves behind, however it ended.
import type { Checkpoint, SavedTurn } from "../core/checkpoint.js";
import type { Message } from "../core/model.js";
import { withNotice } from "../hooks/notices.js";
import { storeError } from "../journal/stored-errors.js";
import { totalOf, usageOf } from "../journal/tree.js";
import { element } from "../protocol/markup.js";
import { CancelledError } from "../values/errors.js";
import { inspectShort } from "../values/inspect-short.js";
import type { PropertyFilter } from "../values/preview-context.js";
import type { ConversationRecord, ConversationState, EndedMessage, OpenMessage } from "./format.js";
import type { MessageProgress } from "./journal.js";
import { storeWhole } from "./values.js";

export type MessageEnding =
  | { readonly kind: "return"; readonly value: unknown; readonly hides: PropertyFilter | undefined }
  | { readonly kind: "throw"; readonly error: Error }
  | { readonly kind: "abandon" };

const MAX_IDS = 200;
const MAX_HISTORY_CHARS = 1_000_000;
const RESULT_CHARS = 2_000;
const CODE_CUT_OFF =
  "Your earlier code was cancelled before its end, so its variables may be missing, and any call that waited for " +
  "approval did not run.";

/**
 * Tells the model how a message ended. An error's own text is left out, since it may reveal details of the host, or be
 * the very text for which a provider refuses requests.
 */
function reportOf(ending: MessageEnding, { reply, calls }: MessageProgress): string {
  if (ending.kind === "return") {
    const { value, hides } = ending;
    if (typeof value === "string" && reply?.includes(value)) return "The user got your answer.";
    return `The user got your answer:\n${element("output", inspectShort(value, RESULT_CHARS, hides))}`;
  }
  const why =
    ending.kind === "abandon"
      ? "The user went on while that message was unfinished, and any call that waited for approval did not run"
      : ending.error instanceof CancelledError
        ? "That message was cancelled"
        : "That message failed";
  const cut = reply === undefined ? "" : `\nYour last code may not have run to its end.\n${element("output", calls)}`;
  return `[${why}. Do not go on with it unless you are asked to.]${cut}`;
}

/** Replaces the oldest turns with null, so that the others keep their indexes. */
function trimmed(history: Checkpoint["history"]): Checkpoint["history"] {
  let left = MAX_HISTORY_CHARS;
  const fits = (turn: SavedTurn | null) => {
    left -= turn ? turn.reply.length + turn.code.length + turn.output.length : 0;
    return left >= 0;
  };
  return history
    .toReversed()
    .map((turn) => (fits(turn) ? turn : null))
    .reverse();
}

function transcriptAfter(ending: MessageEnding, progress: MessageProgress): readonly Message[] {
  const { checkpoint, reply } = progress;
  const replied = reply === undefined ? [] : [{ role: "assistant", content: reply } as const];
  // The next message joins this last one, so that roles alternate.
  return withNotice([...checkpoint.messages, ...replied], reportOf(ending, progress));
}

function endedMessage({ id, text, time, queries }: OpenMessage, index: number, ending: MessageEnding): EndedMessage {
  const usage = totalOf([...queries.values()].map(usageOf));
  const facts = { index, id, text, time, end: Date.now(), usage };
  if (ending.kind === "return") return { ...facts, outcome: "returned", value: storeWhole(ending.value, ending.hides) };
  if (ending.kind === "abandon") return { ...facts, outcome: "abandoned" };
  return {
    ...facts,
    outcome: ending.error instanceof CancelledError ? "cancelled" : "failed",
    error: storeError(ending.error),
  };
}

/**
 * A message to which the model never replied leaves no trace in the transcript. So a cancelled question is not
 * answered later, and one that a provider refuses does not fail every message after it. With `reportsCode`, a note
 * tells the model that wrote this code what it did before it was cut off.
 */
export function stateAfter(
  record: ConversationRecord,
  ending: MessageEnding,
  progress: MessageProgress | undefined,
  reportsCode: boolean,
): ConversationState {
  const open = record.open as OpenMessage;
  let { state } = record;
  if (progress && (progress.reply !== undefined || progress.checkpoint.turn > 0)) {
    const { messages, opening } = state.checkpoint;
    const transcript = open.isCode ? { messages, opening } : { messages: transcriptAfter(ending, progress) };
    const { hooks, returnFailures, history, ...lasting } = progress.checkpoint;
    const notes = reportsCode ? [...lasting.notes, `${CODE_CUT_OFF}\n${progress.calls}`] : lasting.notes;
    const checkpoint = { ...lasting, ...transcript, notes, turn: 0, history: trimmed(history) };
    state = { ...state, checkpoint, previews: open.previews ?? state.previews };
  }
  if (open.isCode) return state;
  const lost = state.checkpoint.variables?.lost;
  const turns: [number, number] = [record.state.checkpoint.history.length, state.checkpoint.history.length];
  const ended = { ...endedMessage(open, state.messageCount, ending), turns, unsaved: lost?.length ? lost : undefined };
  const answers = [...open.answers].map(([callId, answer]): [string, boolean] => [callId, answer === true]);
  const ids = open.hasGivenId ? [...state.ids.slice(1 - MAX_IDS), open.id] : state.ids;
  return { ...state, messageCount: state.messageCount + 1, messages: [...state.messages, ended], ids, answers };
}
