import type { PromptEffects, PromptEvent } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import type { TraceInvoke } from "../trace.js";
import { firstCallIdSeed, isOfFirstRelease } from "../upgrade/first-release.js";
import type { Opening } from "../upgrade/given.js";
import { changeSince, recordedOpening } from "../upgrade/same-opening.js";
import { endedTheSame, wordingAfter } from "../upgrade/same-outcome.js";
import type { Follower } from "./cursor.js";
import { textOf } from "./difference.js";
import type { Running } from "./running.js";

// Where only the runtime's wording differs from a record, the transcript gets the recorded text. Hooks that read the
// transcript, and the call ids that are derived from it, then come out as they did.

/** For an invoke that has found its record. */
export function openingAsRecorded(
  running: Running,
  record: TraceInvoke,
  { written, now }: { written: readonly Message[]; now: Opening },
): PromptEffects {
  const { key } = running.entered;
  // One with no key was found by what it was given.
  const reworded = textOf(record.opening) !== textOf(now.messages) && (key === undefined || !changeSince(record, now));
  if (reworded) running.reworded = written;
  const messages = reworded ? recordedOpening(record, written) : undefined;
  return { messages, callIdSeed: callIdSeedOf(running, record, messages ?? written) };
}

/** `opening` is as the protocol wrote it for the record. */
function callIdSeedOf({ entered }: Running, record: TraceInvoke, opening: readonly Message[]): string | undefined {
  const byPrompt = entered.parentId === undefined && entered.key === undefined && isOfFirstRelease(record);
  return byPrompt ? firstCallIdSeed(opening) : record.callIdSeed;
}

/** For a root whose record, or the lack of one, is not what its unedited prompt had suggested. */
export function lateCallIdSeed(running: Running, written: Opening | undefined): string | undefined {
  const { recorded, parent, entered } = running;
  if (parent || !written) return undefined;
  if (recorded) return callIdSeedOf(running, recorded, written.source);
  return entered.key === undefined ? entered.invokeId : undefined;
}

/** For the turn that has just ended. */
export function observationAsRecorded(follower: Follower, { turn, messages }: PromptEvent): PromptEffects | undefined {
  const { running, rules } = follower;
  const { recorded, ran, exit } = running;
  const before = recorded?.turns[turn - 1];
  const content = before?.observation;
  if (!before || content === undefined || rules.foreign) return undefined;
  const now = ran && exit && { ran, exit };
  if (now) follower.wording = wordingAfter(follower.wording, now);
  if (content === messages[0]?.content) return undefined;
  running.endedAsRecorded = endedTheSame(before, now, follower.wording);
  return running.endedAsRecorded ? { messages: [{ role: "user", content }] } : undefined;
}

/** A view for a turn that has no recorded reply. The model reads today's prompt, which states today's settings. */
export function inTodaysWords({ reworded, opening = [], recorded }: Running, turn: number) {
  if (!reworded || recorded?.turns[turn]?.reply !== undefined) return undefined;
  return (messages: readonly Message[]) =>
    opening.every(({ content }, at) => messages[at]?.content === content)
      ? [...reworded, ...messages.slice(opening.length)]
      : messages;
}
