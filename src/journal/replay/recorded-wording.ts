import type { PromptEffects, PromptEvent } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import type { TraceInvoke } from "../trace.js";
import { identifyingKey } from "../tree.js";
import type { CurrentOpening } from "../upgrade/caller-input.js";
import { firstCallIdSeed, isOfFirstRelease } from "../upgrade/first-release.js";
import { changeSince, recordedOpening } from "../upgrade/same-opening.js";
import { endedTheSame, wordingAfter } from "../upgrade/same-outcome.js";
import type { ReplayCursor } from "./cursor.js";
import { textOf } from "./difference.js";

// Where a prompt differs from its record only in the runtime's wording, the transcript gets the recorded text. Hooks
// that read the transcript, and the call ids derived from it, then behave as they did when recorded.

/** Restores the recorded opening and call id seed of an invoke that has been matched. */
export function openingAsRecorded(
  running: RunningInvoke,
  record: TraceInvoke,
  { written, now }: { written: readonly Message[]; now: CurrentOpening },
): PromptEffects {
  const key = identifyingKey(running.entered);
  // An invoke with no key was matched by its content, so any difference is one of wording.
  const isReworded =
    textOf(record.opening) !== textOf(now.messages) && (key === undefined || !changeSince(record, now));
  if (isReworded) running.protocolOpening = written;
  const messages = isReworded ? recordedOpening(record, written) : undefined;
  return { messages, callIdSeed: callIdSeedOf(running, record, messages ?? written) };
}

/** `opening` is the prompt as the protocol wrote it at the time of recording. */
function callIdSeedOf(
  { entered }: RunningInvoke,
  record: TraceInvoke,
  opening: readonly Message[],
): string | undefined {
  const byPrompt = entered.parentId === undefined && entered.key === undefined && isOfFirstRelease(record);
  return byPrompt ? firstCallIdSeed(opening) : record.callIdSeed;
}

/** The call id seed of a root that did not end up with the record reserved for it, as when a hook edits its opening. */
export function lateCallIdSeed(running: RunningInvoke, written: CurrentOpening | undefined): string | undefined {
  const { recorded, parent, entered } = running;
  if (parent || !written) return undefined;
  if (recorded) return callIdSeedOf(running, recorded, written.source);
  return identifyingKey(entered) === undefined ? entered.invokeId : undefined;
}

/** Restores the recorded observation of the turn that has just ended, if only the wording differs. */
export function observationAsRecorded(
  cursor: ReplayCursor,
  { turn, messages }: PromptEvent,
): PromptEffects | undefined {
  const { running, rules } = cursor;
  const { recorded, execComplete, execExit } = running;
  const before = recorded?.turns[turn - 1];
  const content = before?.observation;
  if (!before || content === undefined || rules.foreign) return undefined;
  const now = execComplete && execExit && { execComplete, execExit };
  if (now) cursor.wording = wordingAfter(cursor.wording, now);
  if (content === messages[0]?.content) return undefined;
  running.endedAsRecorded = endedTheSame(before, now, cursor.wording);
  return running.endedAsRecorded ? { messages: [{ role: "user", content }] } : undefined;
}

/** For a live turn, a view that swaps the current opening back in, since that states the current settings. */
export function currentWordingView(
  { protocolOpening, transcriptOpening: opening = [], recorded }: RunningInvoke,
  turn: number,
) {
  if (!protocolOpening || recorded?.turns[turn]?.reply !== undefined) return undefined;
  return (messages: readonly Message[]) =>
    opening.every(({ content }, at) => messages[at]?.content === content)
      ? [...protocolOpening, ...messages.slice(opening.length)]
      : messages;
}
