import { FatalError, messageOf, UsageError } from "../../values/errors.js";
import { checkKeys, checkNumber } from "../../values/options.js";
import { ValidationError } from "../errors.js";

// biome-ignore lint/suspicious/noConfusingVoidType: only `void` admits a validator that just throws
export type Verdict = boolean | string | undefined | void;

/** Gives `true` or nothing to accept. It rejects by giving `false` or a reason, or by throwing. */
export type Validator<Subject, Event> = (subject: Subject, event: Event) => Verdict | PromiseLike<Verdict>;

export interface ValidatorOptions {
  /** How many rejections one invoke may recover from. The next ends it. Default: no limit. */
  maxFailures?: number;
}

export function checkValidator(owner: string, validator: unknown, options: ValidatorOptions): void {
  if (typeof validator !== "function") throw new UsageError(`The first argument of ${owner} must be a function.`);
  checkKeys(owner, options, ["maxFailures"]);
  checkNumber(`${owner}'s maxFailures`, options.maxFailures, { integer: true });
}

/** Runs a validator, and gives its rejection if there is one. `what` begins the message. */
export async function rejection(what: string, validate: () => unknown): Promise<ValidationError | undefined> {
  let verdict: unknown;
  try {
    verdict = await validate();
    if (verdict instanceof Error) throw verdict;
  } catch (cause) {
    // The model can do nothing about a broken hook or a spent budget inside the validator.
    if (cause instanceof FatalError) throw cause;
    return new ValidationError(`${what}: ${messageOf(cause)}`, { cause });
  }
  if (verdict === true || verdict === undefined) return undefined;
  if (!verdict || typeof verdict === "string")
    return new ValidationError(`${what}: ${verdict || "it failed a check."}`);
  // A value such as `{ success: false }` or a list of problems is truthy, and must not count as acceptance.
  throw new UsageError(`the validator gave a value of type ${typeof verdict}; give true, false, a reason or nothing.`);
}
