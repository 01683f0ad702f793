import type { Hook } from "../../core/hook.js";
import { perInvoke } from "../per-invoke.js";
import { savedFields } from "../saved-state.js";
import { refuse, returnedValue } from "./refusal.js";

const VARIABLE = "__result__";
const TEXT =
  `This reply both printed and returned, so you have not read its output. The value is kept in ${VARIABLE}. ` +
  `If the output bears it out, return ${VARIABLE} without printing; otherwise go on working.`;

/** Refuses a return from a turn that also printed, so that the model reads the output before it commits. */
export function readBeforeReturn(): Hook {
  const kept = perInvoke<{ variables?: Record<string, unknown> }>(() => ({}));
  return {
    name: "readBeforeReturn",
    execEnter(event) {
      const state = kept.of(event);
      const setVariables = state.variables;
      state.variables = undefined;
      return { setVariables };
    },
    execComplete(event) {
      const { result, output } = event;
      if (result.kind !== "return" || output.trim() === "" || event.isLastTurn()) return;
      kept.of(event).variables = { [VARIABLE]: returnedValue(event) };
      return refuse(event, TEXT);
    },
    ...savedFields(kept, ["variables"]),
    invokeExit: kept.forget,
  };
}
