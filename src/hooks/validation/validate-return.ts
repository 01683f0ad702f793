import type { Hook, HookEvent } from "../../core/hook.js";
import { perInvoke } from "../per-invoke.js";
import { savedFields } from "../saved-state.js";
import { checkValidator, rejection, type Validator, type ValidatorOptions } from "./validator.js";

type Returning = HookEvent<"execComplete" | "invokeComplete">;

/** Checks each returned value, after `returns`. The model is told why one was rejected, and goes on. */
export function validateReturn<Value = unknown>(
  validator: Validator<Value, Returning>,
  options: ValidatorOptions = {},
): Hook {
  checkValidator("validateReturn", validator, options);
  const { maxFailures = Infinity } = options;
  const invokes = perInvoke<{ failures: number; passed?: { value: unknown } }>(() => ({ failures: 0 }));
  const check = (value: unknown, event: Returning) =>
    rejection("The result was rejected", () => validator(value as Value, event));

  return {
    name: "validateReturn",
    phase: "review",
    async execComplete(event) {
      const { result, output } = event;
      if (result.kind !== "return") return;
      const state = invokes.of(event);
      const error = await check(result.value, event);
      state.passed = error ? undefined : result;
      if (!error) return;
      if (event.turn !== event.programTurn) state.failures++;
      return state.failures > maxFailures ? { abort: error } : { replace: { kind: "continue", output, error } };
    },
    // Checks a value that a hook supplied or replaced. No turn is left in which to correct it, so a rejection aborts.
    invokeComplete: (event) => ({
      async verify(result) {
        const { passed } = invokes.of(event);
        if (result.kind !== "return" || (passed && Object.is(passed.value, result.value))) return;
        const error = await check(
          result.value,
          result === event.result ? event : { ...event, signal: event.signal, result },
        );
        return error && { abort: error };
      },
    }),
    ...savedFields(invokes, ["failures"]),
    invokeExit: invokes.forget,
  };
}
