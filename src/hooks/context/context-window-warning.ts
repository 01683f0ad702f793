import type { Hook } from "../../core/hook.js";
import { inputWindowOf, type Message } from "../../core/model.js";
import { charsIn } from "../../core/transcript.js";
import { checkKeys } from "../../values/options.js";
import { checkFraction, checkType } from "../checks.js";
import { withNotice } from "../notices.js";
import { perInvoke } from "../per-invoke.js";
import { contextMeter } from "./context-meter.js";
import { handOverText } from "./hand-over.js";
import { shortenedToFit } from "./summary.js";

export interface ContextWindowWarningOptions {
  /** How full the model's context window must be. Default: 0.8. */
  fraction?: number;
  /** What the model is told. Default: to finish or hand over, with the code for that. */
  text?: string;
}

/** The most of the window that a request may fill, so that the model has room to write its hand-over. */
const MAX_FRACTION = 0.9;

/**
 * Tells the model, on each turn while it is so, that its context window is nearly full, and how to hand over to a
 * sub-invoke that can search its history.
 */
export function contextWindowWarning(options: ContextWindowWarningOptions = {}): Hook {
  checkKeys("contextWindowWarning", options, ["fraction", "text"]);
  const { fraction = 0.8, text } = options;
  checkFraction("contextWindowWarning's fraction", fraction);
  checkType("contextWindowWarning's text", text, "string");
  const meter = contextMeter();
  const unknown = new Set<string>();
  const agents = perInvoke(() => ({ language: "", names: [] as string[] }));

  return {
    name: "contextWindowWarning",
    ...meter.handlers,
    invokeSend(event) {
      Object.assign(agents.of(event), { language: event.language, names: Object.keys(event.inputs) });
    },
    invokeExit(event) {
      meter.handlers.invokeExit(event);
      agents.forget(event);
    },
    queryEnter(event) {
      // On the first turn, a delegate would get the same inputs and the same advice, without end.
      if (event.side || event.turn === 0) return;
      const { id } = event.model;
      const window = event.inputWindow ?? inputWindowOf(event.model);
      if (window === Infinity && !event.inputWindow && !unknown.has(id)) {
        unknown.add(id);
        process.emitWarning(`contextWindowWarning does nothing until ${id} has a contextWindow.`);
      }
      if (window === Infinity) return;
      // A view runs last, so it measures the messages after `compaction` has shortened them.
      const view = (messages: readonly Message[]) => {
        const tokens = meter.tokensIn(event, messages);
        if (tokens < fraction * window) return messages;
        const { history, recursion, opening } = event;
        // A conversation's instructions and messages are neither inputs nor history, so they cannot be passed on or cut.
        const isConversation = event.message !== undefined;
        const warning =
          text ?? handOverText({ ...agents.of(event), history, canHandOver: recursion && !isConversation });
        if (isConversation || !history) return withNotice(messages, warning);
        // One long output can pass from below the threshold to beyond the window, where no warning could be read.
        const start = messages.slice(0, opening);
        const room =
          (Math.max(fraction, MAX_FRACTION) * window * charsIn(messages)) / tokens - charsIn(start) - warning.length;
        return withNotice(room > 0 ? [...start, ...shortenedToFit(messages.slice(opening), room)] : messages, warning);
      };
      return { view };
    },
  };
}
