import type { Effects, HookEvent } from "../../core/hook.js";
import { ValidationError } from "../errors.js";

type Completing = HookEvent<"execComplete">;

/** Gives the model another turn, with its output and the reason. */
export const refuse = ({ output }: Completing, reason: string): Effects<"execComplete"> => ({
  replace: { kind: "continue", output, error: new ValidationError(reason) },
});

/** The returned value in the form in which it can be returned again, when `returns` will transform it anew. */
export function returnedValue({ result, original, unchecked }: Completing): unknown {
  const returned = result === original ? unchecked : result;
  return returned.kind === "return" ? returned.value : undefined;
}
