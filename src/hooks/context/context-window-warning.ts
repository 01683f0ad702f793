import type { Hook } from "../../core/hook.js";
import { inputWindowOf } from "../../core/model.js";
import { checkKeys } from "../../values/options.js";
import { checkFraction, checkType } from "../checks.js";
import { withNotice } from "../notices.js";
import { contextMeter } from "./context-meter.js";

export interface ContextWindowWarningOptions {
  /** How full the model's context window must be. Default: 0.8. */
  fraction?: number;
  /** What the model is told. */
  text?: string;
}

const DEFAULT_TEXT =
  "Your context window is nearly full. Print as little as you can and finish soon. If much is left to do and you " +
  "have invoke, return a sub-invoke that gets the task, your notes and the variables that it needs.";

/** Tells the model, on each turn while it is so, that its context window is nearly full. */
export function contextWindowWarning(options: ContextWindowWarningOptions = {}): Hook {
  checkKeys("contextWindowWarning", options, ["fraction", "text"]);
  const { fraction = 0.8, text = DEFAULT_TEXT } = options;
  checkFraction("contextWindowWarning's fraction", fraction);
  checkType("contextWindowWarning's text", text, "string");
  const meter = contextMeter();
  const unknown = new Set<string>();

  return {
    name: "contextWindowWarning",
    ...meter.handlers,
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
      return {
        view: (messages) => withNotice(messages, meter.tokensIn(event, messages) >= fraction * window ? text : ""),
      };
    },
  };
}
