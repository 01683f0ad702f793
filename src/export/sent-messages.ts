// Rebuilds what each model call was sent. A trace has only the opening, each turn's additions and the hooks' patches.
import { isDeepStrictEqual } from "node:util";
import { expandRanges, lengthOfPatch, messagesAddedBy, patchOf } from "../journal/patch.js";
import type { TraceInvoke, TraceMessage, TracePatch, TraceQuery, TraceTurn } from "../journal/trace.js";
import { UsageError } from "../values/errors.js";
import { formatCount } from "../values/text.js";

/** A patch can repeat a range, so a damaged trace could double its messages in every turn. */
const MAX_MESSAGES = 1_000_000;

function applied(patch: TracePatch | undefined, base: TraceMessage[], more: readonly TraceMessage[] = []) {
  if (!patch) return base;
  if (lengthOfPatch(patch) <= MAX_MESSAGES) return expandRanges(patch, base.concat(more));
  throw new UsageError(`The trace is damaged: a model call in it has over ${formatCount(MAX_MESSAGES)} messages.`);
}

function addedBy({ reply, editedReply = reply, observation }: TraceTurn): TraceMessage[] {
  return [
    ...(editedReply === undefined ? [] : [{ role: "assistant", content: editedReply } as const]),
    ...(observation === undefined ? [] : [{ role: "user", content: observation } as const]),
  ];
}

/**
 * The messages of each model call in an invoke's turns. Those of a side call are given whole. Those of any other call
 * are a patch on the messages of the last such call, so that the result grows only as the trace does.
 */
export function sentMessagesOf({ opening, turns }: TraceInvoke): Map<TraceQuery, TracePatch> {
  const patches = new Map<TraceQuery, TracePatch>();
  let transcript = [...opening];
  let lastView: TraceMessage[] = [];
  let last = { messages: [] as TraceMessage[], length: 0 };
  for (const turn of turns) {
    let edited = transcript;
    for (const query of turn.queries) {
      if (query.side) {
        patches.set(query, applied(query.view, query.side));
        continue;
      }
      edited = applied(query.edit, transcript);
      const messages = applied(query.view, edited, lastView);
      if (query.view) lastView = messages;
      const asBefore: TracePatch = last.length > 0 ? [[0, last.length]] : [];
      // Where no hook has changed anything, this is the same array, which has only grown.
      const patch =
        messages === last.messages
          ? [...asBefore, ...messages.slice(last.length)]
          : (patchOf(messages, last.messages.slice(0, last.length)) ?? asBefore);
      patches.set(query, patch);
      last = { messages, length: messages.length };
    }
    edited.push(...addedBy(turn));
    const [first, ...rest] = turn.nextTranscript ?? [[0, edited.length]];
    const added = messagesAddedBy(rest);
    // Appending in place keeps a trace with a message after every turn from being copied each time.
    const onlyAppends = isDeepStrictEqual(first, [0, edited.length]) && added.length === rest.length;
    if (onlyAppends) for (const message of added) edited.push(message);
    transcript = onlyAppends ? edited : applied(turn.nextTranscript, edited);
  }
  return patches;
}
