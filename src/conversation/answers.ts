import type { Hook } from "../core/hook.js";
import type { PausedCall } from "../hooks/errors.js";
import { changedArgument, refusalFor } from "../hooks/validation/approval.js";
import { digestOfCall } from "../journal/pause/waiting-calls.js";
import { quote } from "../journal/quote.js";
import { UsageError } from "../values/errors.js";
import { isPlainObject } from "../values/kinds.js";
import type { PropertyFilter } from "../values/preview-context.js";
import { clip } from "../values/text.js";
import { StaleAnswerError } from "./errors.js";
import type { ConversationLine, ConversationState, OpenMessage, StoredCall } from "./format.js";
import { storeWhole, valueOrPreview } from "./values.js";

export const storeCall = ({ callId, name, argument }: PausedCall, hides: PropertyFilter | undefined): StoredCall => ({
  callId,
  name,
  argument: storeWhole(argument, hides),
  digest: digestOfCall({ name, argument }),
});

export const pendingCall = ({ callId, name, argument }: StoredCall): PausedCall => ({
  callId,
  name,
  argument: valueOrPreview(argument),
  ...(argument.encoded === undefined && { isPreview: true }),
});

/** The lines for the answers that are new. Giving one again is allowed, so that a request can be retried. */
export function answerLines(open: OpenMessage | undefined, answers: unknown): ConversationLine<"answer">[] {
  if (!isPlainObject(answers)) throw new UsageError("answer takes an object such as { [callId]: true }.");
  return Object.entries(answers).flatMap(([callId, answer]) => {
    const call = `call ${quote(clip(callId, 80))}`;
    if (typeof answer !== "boolean" && typeof answer !== "string") {
      throw new UsageError(`The answer for the ${call} must be true, false, or the reason for refusing it.`);
    }
    if (!open?.calls.has(callId)) throw new StaleAnswerError(`No ${call} waits for an answer; see pending().`);
    const earlier = open.answers.get(callId);
    if (earlier === undefined) return [{ type: "answer", callId, answer } as const];
    if ((earlier === true) !== (answer === true))
      throw new StaleAnswerError(`The ${call} already has the opposite answer.`);
    return [];
  });
}

/** Whether these answers repeat those of the last message, as after a double click. */
export function isRepeatOf(earlier: ConversationState["answers"], answers: unknown): boolean {
  const given = isPlainObject(answers) ? Object.entries(answers) : [];
  const known = new Map(earlier);
  return given.length > 0 && given.every(([callId, answer]) => known.get(callId) === (answer === true));
}

/**
 * Applies the stored answers to the calls that were paused. A call with no answer pauses again, whatever other hooks
 * say.
 */
export function answersHook({ calls, answers }: OpenMessage): Hook {
  return {
    name: "answers",
    callSend({ callId, name, supplied }) {
      if (supplied || !calls.has(callId)) return undefined;
      const answer = answers.get(callId) ?? true;
      return answer === true ? { defer: true } : { supply: { kind: "throw", error: refusalFor(name, answer) } };
    },
    onDefer(call) {
      const shown = calls.get(call.callId);
      if (!shown || shown.digest === digestOfCall(call)) return { approved: answers.get(call.callId) === true };
      return { supply: { kind: "throw", error: changedArgument(call.name) } };
    },
  };
}
