import type { Hook } from "../../core/hook.js";
import { fingerprint } from "../../core/identity.js";
import { UsageError } from "../../values/errors.js";
import { CallRefusedError } from "../errors.js";

export interface ApprovalRequest {
  readonly name: string;
  /** What the tool will get: checked, and as other hooks left it. */
  readonly argument: unknown;
  readonly callId: string;
  /** Aborts when the answer is no longer wanted. */
  readonly signal: AbortSignal;
}

const LATER: unique symbol = Symbol.for("jaz-ts.approval.later");

type Answer = boolean | string | undefined | typeof LATER;

const refusal = (name: string, why: string) =>
  new CallRefusedError(`The call of ${name} was refused and did not run${why}`);

export const changedArgument = (name: string): Error => refusal(name, ": its argument changed after it was shown.");

/** The error for the agent when the answer is not `true`. */
export const refusalFor = (name: string, answer: unknown): Error =>
  refusal(name, typeof answer === "string" && answer ? `: ${answer}` : ". Do not repeat it.");

/**
 * Asks before each tool call. Only `true` approves. Any other answer is a `CallRefusedError` for the agent, and a
 * string tells it why. Calls that are made together are asked about together. `approval.later` pauses the run.
 *
 * @example
 * approval(({ name }) => name !== "bash" || "Use the file tools.");
 */
export function approval(ask: (request: ApprovalRequest) => Answer | PromiseLike<Answer>): Hook {
  if (typeof ask !== "function") throw new UsageError("approval takes a function that gives true to approve a call.");
  return {
    name: "approval",
    // So that nobody is asked about a call whose result another hook supplies.
    phase: "review",
    mayDefer: true,
    async callSend({ name, argument, callId, signal, supplied }) {
      if (supplied) return;
      const shown = fingerprint(argument);
      const answer = await ask({ name, argument, callId, signal });
      // An argument may be a live object, and agent code goes on running while a person reads or a hook writes.
      const changed = () => (fingerprint(argument) === shown ? undefined : changedArgument(name));
      const error = answer === true || answer === LATER ? changed() : refusalFor(name, answer);
      if (error) return { supply: { kind: "throw", error } };
      return { approved: answer === true, defer: answer === LATER, onStart: () => ({ abort: changed() }) };
    },
  };
}

/** The answer that ends the wait. A conversation, or an invoke under `resume`, then rejects with a `PausedError`. */
approval.later = LATER;
