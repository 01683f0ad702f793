import type { Hook } from "../../core/hook.js";
import type { FinalResult } from "../../core/repl.js";
import { checkKeys } from "../../values/options.js";
import { checkType, requireCount } from "../checks.js";
import { perInvoke } from "../per-invoke.js";
import { savedFields } from "../saved-state.js";
import { refuse, returnedValue } from "../validation/refusal.js";

export interface BudgetForcingOptions {
  /** How many finishes of each invoke are refused. Default: 1. */
  refusals?: number;
  /** What the model is told. */
  text?: string;
}

const DEFAULT_TEXT =
  "Do not finish yet. Check your work against the task in some other way, mend what is wrong, and then finish again.";

/** Makes the model work longer by refusing its first finishes, as long as the limits leave it another turn. */
export function budgetForcing(options: BudgetForcingOptions = {}): Hook {
  checkKeys("budgetForcing", options, ["refusals", "text"]);
  const { refusals = 1, text = DEFAULT_TEXT } = options;
  requireCount("budgetForcing's refusals", refusals, 0);
  checkType("budgetForcing's text", text, "string");
  const invokes = perInvoke<{ refused: number; answer?: FinalResult }>(() => ({ refused: 0 }));

  return {
    name: "budgetForcing",
    // In the phase of validators, so that, listed after one, it spends no refusal on an answer that fails anyway.
    phase: "review",
    execComplete(event) {
      const { result } = event;
      // A saved program would only give the same answer again.
      if (event.turn === event.programTurn) return;
      const state = invokes.of(event);
      // With no turn left, the answer that was refused is better than none.
      if (event.isLastTurn()) return result.kind === "continue" ? { replace: state.answer } : undefined;
      if (result.kind === "continue" || state.refused >= refusals) return;
      state.refused++;
      if (result.kind === "return") state.answer = { kind: "return", value: returnedValue(event) };
      return refuse(event, text);
    },
    ...savedFields(invokes, ["refused", "answer"]),
    invokeExit: invokes.forget,
  };
}
