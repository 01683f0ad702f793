import type { Effects, HookEvent } from "../../core/hook.js";
import { ValidationError } from "../errors.js";

type ExecCompleteEvent = HookEvent<"execComplete">;

/** Gives the model another turn, with its output and the reason. */
export const refuse = ({ output }: ExecCompleteEvent, reason: string): Effects<"execComplete"> => ({
  replace: { kind: "continue", output, error: new ValidationError(reason) },
});

/** The returned value before `returns` transformed it, so that it can be returned again in a later turn. */
export function returnedValue({ result, original, unchecked }: ExecCompleteEvent): unknown {
  const returned = result === original ? unchecked : result;
  return returned.kind === "return" ? returned.value : undefined;
}
