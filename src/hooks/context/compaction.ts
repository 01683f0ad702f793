import type { Hook, HookEvent } from "../../core/hook.js";
import { inputWindowOf, type Message } from "../../core/model.js";
import { charsIn } from "../../core/transcript.js";
import { ContextOverflowError } from "../../values/errors.js";
import { checkKeys } from "../../values/options.js";
import { checkFraction, checkType, requireCount } from "../checks.js";
import { withNotice } from "../notices.js";
import { perInvoke } from "../per-invoke.js";
import { contextMeter } from "./context-meter.js";
import { cut, DEFAULT_INSTRUCTIONS, shortenedToFit, summarise } from "./summary.js";

export interface CompactionOptions {
  /** How full the model's context window may get. Default: 0.8. */
  fraction?: number;
  /** How many of the newest turns stay as they are, if they fit. Default: 3. */
  keepTurns?: number;
  /** What the model is asked to do with the older turns. */
  instructions?: string;
}

interface CompactionState {
  /** The fewest characters that the provider has refused. */
  tooLong: number;
  /** The model's notes on the turns that have been removed so far. */
  notes?: string;
}

const NO_NOTES = "(No notes could be taken.)";

/**
 * Replaces older turns with the model's notes on them, when the context window is nearly full or the provider says
 * that it has overflowed. The opening messages and the REPL are never touched.
 */
export function compaction(options: CompactionOptions = {}): Hook {
  checkKeys("compaction", options, ["fraction", "keepTurns", "instructions"]);
  const { fraction = 0.8, keepTurns = 3, instructions = DEFAULT_INSTRUCTIONS } = options;
  checkFraction("compaction's fraction", fraction);
  requireCount("compaction's keepTurns", keepTurns);
  checkType("compaction's instructions", instructions, "string");
  const meter = contextMeter();
  const invokes = perInvoke<CompactionState>(() => ({ tooLong: Infinity }));

  async function compact(event: HookEvent<"queryEnter">, state: CompactionState): Promise<Message[] | undefined> {
    const { transcript, model } = event;
    const opening = transcript.slice(0, event.opening);
    const turns = transcript.slice(event.opening);
    const overflowed = event.error instanceof ContextOverflowError;
    if (overflowed) state.tooLong = Math.min(state.tooLong, charsIn(transcript));

    // Sizes from here on are in characters.
    const window =
      ((event.inputWindow ?? inputWindowOf(model)) * charsIn(transcript)) / meter.tokensIn(event, transcript);
    const capacity = Math.min(window, state.tooLong);
    // A long opening must not leave so little that every turn is compacted.
    const allowance = Math.max(fraction * capacity - charsIn(opening), (fraction * (capacity - charsIn(opening))) / 2);
    if (turns.length === 0 || !(overflowed || (allowance > 0 && charsIn(turns) >= allowance))) return undefined;

    const share = Math.min(allowance > 0 ? allowance : Infinity, charsIn(turns)) / 4;
    const noted = state.notes === undefined ? 0 : 2;
    const start = recentStart(turns, { from: noted, count: keepTurns, room: share });
    if (start > noted) {
      const request = { instructions, turns: turns.slice(0, start), room: 0.7 * capacity, length: share };
      const notes = await summarise(event, request);
      // While the transcript still fits, it is better to try again next turn than to lose these turns.
      if (notes === undefined && !overflowed) return undefined;
      state.notes = notes ?? state.notes ?? NO_NOTES;
    }
    const notes = state.notes === undefined ? [] : notesMessages(cut(state.notes, share), event.history);
    const rest = [...notes, ...shortenedToFit(turns.slice(start), 2 * share - Math.min(share, charsIn(notes)))];
    // In a conversation the task is not in the opening, and notes must not stand in for it.
    const { message = "" } = event;
    const hasMessage = [...opening, ...rest].some(({ content }) => content.includes(message));
    const kept = hasMessage ? rest : withNotice(rest, `You are answering this:\n${message}`);
    for (const { content } of kept) event.markWording(content);
    return [...opening, ...kept];
  }

  return {
    name: "compaction",
    // After any limit that is about to end the invoke, and any edit of the transcript.
    phase: "review",
    ...meter.handlers,
    queryEnter: async (event) => (event.side ? undefined : { transcript: await compact(event, invokes.of(event)) }),
    invokeExit(event) {
      meter.handlers.invokeExit(event);
      invokes.forget(event);
    },
  };
}

/** Where the turns to keep begin. The newest is always among them, because the model has yet to read its output. */
function recentStart(turns: readonly Message[], limits: { from: number; count: number; room: number }): number {
  const starts = turns.flatMap(({ role }, index) => (role === "assistant" && index >= limits.from ? [index] : []));
  const fitting = starts.slice(-limits.count).find((start) => charsIn(turns.slice(start)) <= limits.room);
  return fitting ?? starts.at(-1) ?? limits.from;
}

/** The notes are an assistant message, because they may quote data, which must not gain the authority of the user. */
function notesMessages(notes: string, hasHistory: boolean): Message[] {
  const history = hasHistory ? ", and __history__ has those turns in full" : "";
  return [
    { role: "assistant", content: notes },
    {
      role: "user",
      content: `Those notes stand for your earlier turns. Your variables still exist${history}. Go on in code.`,
    },
  ];
}
