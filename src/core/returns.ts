// Holds the values that an agent returns to the invoke's `returns`.

import { messageOf, ReturnTypeError } from "../values/errors.js";
import type { Frame } from "./frame.js";
import type { ExecResult, FinalResult } from "./repl.js";

const LIST_HINT = "\nEven a single item must be in a list: `return [item]`.";

/** Whether a type is `T[]`, and not a union or a function type that ends in one. */
function isListType(type: string): boolean {
  let depth = 0;
  for (const [token] of type.matchAll(/=>|[|([{<>}\])]/g)) {
    if ("([{<".includes(token)) depth++;
    else if (">}])".includes(token)) depth--;
    else if (depth === 0) return false;
  }
  return type.endsWith("[]");
}

/** Turns a returned value that does not match `returns` into an observation, so that the agent can try again. */
export async function enforceReturns(frame: Frame, result: ExecResult, output = ""): Promise<ExecResult> {
  const { returns, acceptedResult: accepted } = frame;
  if (result.kind !== "return" || !returns || (accepted && Object.is(accepted.value, result.value))) return result;
  const verdict = await frame.lifetime
    .race(returns.check(result.value))
    // A refinement may throw on a value that it did not expect, and so may the agent's own getter.
    .catch((error: unknown) => ({ problem: messageOf(error) }));
  frame.lifetime.check();
  if ("problem" in verdict) {
    // The description of a mismatch quotes keys and values, which may be hidden from the agent.
    const detail = frame.repl.hides ? returns.type : verdict.problem;
    // Small models otherwise return the bare item turn after turn.
    const hint = isListType(returns.type) && !Array.isArray(result.value) ? LIST_HINT : "";
    return refuseResult(frame, `The result does not have the required type: ${detail}${hint}`, output);
  }
  frame.acceptedResult = verdict;
  return { kind: "return", value: verdict.value };
}

/** Gives the observation for a refused result, or throws once there have been more than `maxReturnFailures`. */
export function refuseResult(frame: Frame, why: string, output: string): ExecResult {
  const error = new ReturnTypeError(why);
  if (frame.turn !== frame.programTurn) frame.returnFailures++;
  // Thrown, because a hook can replace a turn's result and so would get past the limit.
  if (frame.returnFailures > (frame.settings.maxReturnFailures ?? Infinity)) throw error;
  return { kind: "continue", output, error };
}

/** Checks a result against `returns`. No turn is left in which to correct it, so a mismatch is the invoke's error. */
export async function checkFinalResult(frame: Frame, result: FinalResult): Promise<FinalResult> {
  const checked = await enforceReturns(frame, result);
  return checked.kind === "continue" ? { kind: "throw", error: checked.error as Error } : checked;
}
