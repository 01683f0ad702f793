import { shareErrorClasses } from "../values/error-classes.js";
import { FatalError, JazError } from "../values/errors.js";

/** A `budgetPool` cannot pay for the next model call. */
export class BudgetExhaustedError extends FatalError {
  override name = "BudgetExhaustedError";
}

/** An invoke used up its turns. Its parent may catch this and go on. */
export class IterationLimitError extends JazError {
  override name = "IterationLimitError";
}

/** An invoke was started below the deepest level allowed. */
export class RecursionLimitError extends JazError {
  override name = "RecursionLimitError";
}

/** A validator rejected a result or code. If it did so by throwing, that is the `cause`. */
export class ValidationError extends JazError {
  override name = "ValidationError";
}

/** A tool call was not approved, and did not run. */
export class CallRefusedError extends JazError {
  override name = "CallRefusedError";
}

/** A tool call that waits for a person's answer. */
export interface PausedCall {
  readonly callId: string;
  readonly name: string;
  /** What the tool will get if the call is approved. */
  readonly argument: unknown;
  /** Set if `argument` is only a preview, because the real one could not be stored. */
  readonly isPreview?: true;
}

/** The run is stored, and goes on once these calls have been answered. */
export class PausedError extends FatalError {
  override name = "PausedError";

  constructor(readonly calls: readonly PausedCall[]) {
    super(`The run waits for the approval of ${[...new Set(calls.map(({ name }) => name))].join(", ")}.`);
  }
}

shareErrorClasses({
  PausedError,
  BudgetExhaustedError,
  IterationLimitError,
  RecursionLimitError,
  ValidationError,
  CallRefusedError,
});
