import { shareErrorClasses } from "../../values/error-classes.js";
import { JazError } from "../../values/errors.js";

/** A run cannot be made into a workflow that does what it did. */
export class CompileError extends JazError {
  override name = "CompileError";
}

shareErrorClasses({ CompileError });

/** Builds a `CompileError`. `where` names a turn or an invoke, and `why` completes the sentence. */
export const refusal = (where: string, why: string): CompileError =>
  new CompileError(`This run cannot be compiled: ${where} ${why}.`);
