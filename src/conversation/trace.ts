// Reads what a store has of a conversation as a trace, with one root for each message.
import { isDeepStrictEqual } from "node:util";
import type { Checkpoint, SavedTurn } from "../core/checkpoint.js";
import { storeMessage } from "../journal/patch.js";
import { applyDelta } from "../journal/pause/deltas.js";
import { loadJournal } from "../journal/storage/load.js";
import type { Trace, TraceInvoke, TraceTurn } from "../journal/trace.js";
import { newTurn, noUsage, traceOf, UNKNOWN_MODEL, withoutUndefined } from "../journal/tree.js";
import type { EndedMessage, OpenMessage } from "./format.js";
import { journalNameOf } from "./journal.js";
import { factsOf } from "./messages.js";
import { type ConversationAddress, endedMessages, readRecord } from "./stored-conversation.js";

const OUTCOMES = { returned: "return", failed: "failed", cancelled: "cancelled", abandoned: "cancelled" } as const;
const ABANDONED = { name: "CancelledError", message: "The message was abandoned for a later one." };

function turnOf({ reply, code, output, error }: SavedTurn, index: number): TraceTurn {
  // The store has no model calls. This one only carries the reply.
  const queries = [{ id: `${index}`, model: UNKNOWN_MODEL, sent: true, reply: { text: reply } }];
  const ending = code === "" ? "noCode" : "continue";
  return withoutUndefined({ ...newTurn(index), queries, reply, code: code || undefined, output, ending, error });
}

function rootOf(address: ConversationAddress, message: EndedMessage | OpenMessage): TraceInvoke {
  return {
    ...{ id: message.id, conversation: factsOf(address, message), depth: 1, order: 0, startedBy: "host" },
    ...{ start: message.time, outcome: "unfinished", inputs: [], opening: [], turns: [] },
    ...{ usage: noUsage(), totalUsage: noUsage() },
  };
}

function summaryOf(address: ConversationAddress, message: EndedMessage, checkpoint: Checkpoint): TraceInvoke {
  const { index, end, usage, outcome, value, error = outcome === "abandoned" ? ABANDONED : undefined } = message;
  // The oldest turns of a long conversation are no longer kept.
  const saved = checkpoint.history.slice(...(message.turns ?? [0, 0])).filter((turn) => turn !== null);
  const turns = saved.map(turnOf);
  const last = turns.at(-1);
  const hasThrown = outcome === "failed" && last?.error !== undefined && isDeepStrictEqual(last.error, error);
  if (last && value) Object.assign(last, { ending: "return", value });
  if (hasThrown) last.ending = "throw";
  return withoutUndefined({
    ...rootOf(address, message),
    ...{ id: `message-${index}`, order: index, isSummary: true, language: checkpoint.variables?.language },
    ...{ end, turns, outcome: hasThrown ? "throw" : OUTCOMES[outcome], value, error, statedUsage: usage },
  });
}

/** The message that has not ended still has its journal. */
async function openTraceOf(address: ConversationAddress, open: OpenMessage, base: Checkpoint) {
  const journal = await loadJournal(journalNameOf(address), open.journal);
  const { models = [], roots = [] } = journal?.trace() ?? {};
  for (const root of roots.filter(({ startedBy }) => startedBy !== "hook")) {
    // The journal's opening leaves out the earlier messages, which the first checkpoint has.
    const [first] = journal?.checkpoints.get(root.id) ?? [];
    if (first) root.opening = applyDelta(base, first).messages.map(storeMessage);
    root.conversation = factsOf(address, open);
  }
  return { models, roots: roots.length > 0 ? roots : [rootOf(address, open)] };
}

export async function readConversationTrace(address: ConversationAddress): Promise<Trace> {
  const { state, open } = await readRecord(address);
  const ended = (await endedMessages(address, state)).map((message) => summaryOf(address, message, state.checkpoint));
  const { models, roots } = open ? await openTraceOf(address, open, state.checkpoint) : { models: [], roots: [] };
  return traceOf({ models, roots: [...ended, ...roots] });
}
