import { shareErrorClasses } from "../values/error-classes.js";
import { FatalError, JazError } from "../values/errors.js";

/** A journal or trace cannot be opened, read or written. */
export class JournalError extends FatalError {
  override name = "JournalError";
}

/** A run differs from its record. Thrown before the difference has any effect. */
export class DivergenceError extends FatalError {
  override name = "DivergenceError";
}

/** An earlier run stopped during this tool call, so nobody knows whether it had its effect. */
export class CallInterruptedError extends JazError {
  override name = "CallInterruptedError";
}

shareErrorClasses({ JournalError, DivergenceError, CallInterruptedError });
