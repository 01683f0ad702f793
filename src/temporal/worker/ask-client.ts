import { fingerprint } from "../../core/identity.js";
import type { ApprovalRequest } from "../../hooks/validation/approval.js";
import { currentOptions, type Hook } from "../../index.js";
import { UsageError } from "../../values/errors.js";
import { inspectShort } from "../../values/inspect-short.js";
import { cached } from "../../values/once.js";
import { clip } from "../../values/text.js";
import type { ApprovalAnswer } from "../messages.js";
import type { PayloadWriter } from "../payloads.js";
import type { SecretRedactor } from "../secrets.js";
import { CLIENT_NAMES, serialize } from "../serialize.js";
import type { PendingRequests } from "./pending-requests.js";

type ApprovalAsker = (request: ApprovalRequest) => Promise<ApprovalAnswer>;

/** The approval callback of each activity on this worker, keyed by a hook that all its invokes inherit. */
export const askers = new WeakMap<Hook, ApprovalAsker>();

/**
 * For `approval` in a worker's module: has the call wait, for any length of time, until a client answers.
 *
 * @example
 * approval((call) => call.name !== "refund" || askClient(call));
 */
export function askClient(request: ApprovalRequest): Promise<boolean | string> {
  const [ask] = (currentOptions().hooks ?? []).flatMap((hook) => askers.get(hook) ?? []);
  if (!ask) throw new UsageError("askClient works only in a hook of a module that jaz worker runs.");
  if (typeof request?.callId !== "string") throw new UsageError("Give askClient the call that approval asks about.");
  return ask(request);
}

const PREVIEW_CHARS = 500;
const INLINE_BYTES = 2_000;

interface ApprovalContext {
  readonly requests: PendingRequests;
  readonly writer: PayloadWriter;
  readonly redactor: SecretRedactor;
}

/** Returns the callback behind `askClient`, which lists a tool call for the job's clients and awaits the answer. */
export function approvalAsker({ requests, writer, redactor }: ApprovalContext) {
  const answers = new Map<string, Promise<ApprovalAnswer>>();
  const argumentRef = (argument: unknown) => {
    try {
      return writer.toRef(serialize(argument, "argument", CLIENT_NAMES), INLINE_BYTES);
    } catch {
      return undefined;
    }
  };
  return ({ name, argument, callId, signal }: ApprovalRequest): Promise<ApprovalAnswer> => {
    // The id covers the argument, so an answer no longer applies if a hook edits the argument differently on replay.
    const id = fingerprint([callId, name, argument]).slice(0, 20);
    const preview = () => redactor.redact(inspectShort(argument, PREVIEW_CHARS));
    const request = () => ({ ask: { id, name: clip(name, 200), preview: preview(), argument: argumentRef(argument) } });
    // Two hooks that ask about one call share its answer.
    const ask = () => requests.run(id, { kind: "approval", request }, signal) as Promise<ApprovalAnswer>;
    return cached(answers, id, ask);
  };
}
