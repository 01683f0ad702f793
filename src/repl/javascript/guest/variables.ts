import { constantsIn } from "../../cell/constants.js";
import { explainWrite } from "./readonly.js";

export const constants = constantsIn(globalThis);

/** Rewords the engine's error for a write to a constant or to read-only data, so that it says what to do. */
export function explainError(thrown: unknown): void {
  constants.explainConstant(thrown);
  explainWrite(thrown);
}
