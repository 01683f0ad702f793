// The journal of the open message, which is kept inside the conversation's record.
import type { Checkpoint } from "../core/checkpoint.js";
import type { Hook } from "../core/hook.js";
import { journalHook } from "../journal/hook/hook.js";
import { writingSession } from "../journal/hook/session.js";
import { describeCalls, effectsIn } from "../journal/pause/calls-made.js";
import { applyDelta } from "../journal/pause/deltas.js";
import { quote } from "../journal/quote.js";
import { loadJournal } from "../journal/storage/load.js";
import type { OpenMessage } from "./format.js";
import type { ConversationAddress, StoredConversation } from "./stored-conversation.js";

export const journalNameOf = (address: ConversationAddress) => `of the conversation ${quote(address.id)}`;

/** Records the open message, and goes on from where its record ends. */
export function messageJournal(stored: StoredConversation, { journal }: OpenMessage): Hook {
  const name = journalNameOf(stored.address);
  const opened = {
    lines: [...journal],
    append: (line: string) => stored.appendText(line),
    flush: () => stored.flush(),
    close: async () => {},
  };
  const base = stored.record.state.checkpoint;
  const rules = { name, onDivergence: "throw", resuming: true, liveTools: false } as const;
  const session = writingSession({ name, open: async () => opened }, rules);
  return journalHook("conversation", session, { ...rules, awaitsWrites: true, pauses: true, base });
}

/** How far the open message has got. */
export interface MessageProgress {
  readonly checkpoint: Checkpoint;
  /** The model's reply in the turn that follows the checkpoint. */
  readonly reply: string | undefined;
  /** Tells the model of that turn's tool calls. */
  readonly calls: string;
}

/** Undefined if the message has not reached its first model call. */
export async function progressOf(stored: StoredConversation): Promise<MessageProgress | undefined> {
  const { state, open } = stored.record;
  const journal = await loadJournal(journalNameOf(stored.address), open?.journal ?? []);
  const found = [...(journal?.checkpoints ?? [])].findLast(([id]) => journal?.invoke(id).startedBy !== "hook");
  if (!journal || !found) return undefined;
  const checkpoint = found[1].reduce(applyDelta, state.checkpoint);
  const root = journal.invoke(found[0]);
  const turn = root.turns[checkpoint.turn];
  const calls = describeCalls(effectsIn(turn), root.capabilities?.hidesProperties);
  return { checkpoint, reply: turn?.editedReply ?? turn?.reply, calls };
}
