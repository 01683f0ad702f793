import { JazError } from "../values/errors.js";
import type { Caller } from "./repl.js";

/** For an error on its way to agent code, which may print it. One that the user's code threw is not ours to reword. */
export function markError(caller: Caller, error: unknown, fromUser: boolean): void {
  if (error instanceof (fromUser ? JazError : Error)) caller.markWording?.(String(error.message));
}
