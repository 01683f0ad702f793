import { JazError } from "../values/errors.js";
import type { Caller } from "./repl.js";

/**
 * Marks the message of an error that agent code will get as the runtime's wording. `fromUser` says that the user's code
 * may have thrown it, in which case only a `JazError` is marked.
 */
export function markError(caller: Pick<Caller, "markWording">, error: unknown, fromUser: boolean): void {
  if (error instanceof (fromUser ? JazError : Error)) caller.markWording?.(String(error.message));
}
