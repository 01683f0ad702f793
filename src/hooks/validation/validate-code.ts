import type { Hook, HookEvent } from "../../core/hook.js";
import { perInvoke } from "../per-invoke.js";
import { savedFields } from "../saved-state.js";
import { checkValidator, rejection, type Validator, type ValidatorOptions } from "./validator.js";

/** Checks each turn's code, as the other hooks left it. Rejected code does not run, and the model is told why. */
export function validateCode(
  validator: Validator<string, HookEvent<"execSend">>,
  options: ValidatorOptions = {},
): Hook {
  checkValidator("validateCode", validator, options);
  const { maxFailures = Infinity } = options;
  const invokes = perInvoke(() => ({ failures: 0 }));
  return {
    name: "validateCode",
    async execSend(event) {
      if (event.supplied) return;
      const state = invokes.of(event);
      const error = await rejection("The code was rejected and did not run", () => validator(event.code, event));
      if (!error) return;
      if (event.turn !== event.programTurn) state.failures++;
      return state.failures > maxFailures ? { abort: error } : { supply: { kind: "continue", output: "", error } };
    },
    ...savedFields(invokes, ["failures"]),
    invokeExit: invokes.forget,
  };
}
