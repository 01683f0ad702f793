import { isDeepStrictEqual } from "node:util";
import type { Message } from "../../core/model.js";
import { freezeMessages } from "../../core/transcript.js";
import type { TraceInput, TraceInvoke, TraceMessage } from "../trace.js";
import { changeSinceFirstRelease, previewsIn } from "./first-release.js";
import { type Change, changeInGiven, type Opening } from "./given.js";
import { shortHash } from "./wording.js";

const byName = <T extends { name: string }>(list: readonly T[]) => list.toSorted((a, b) => (a.name < b.name ? -1 : 1));
const namesOf = (inputs: readonly TraceInput[]) => byName(inputs).map(({ name, scope }) => [name, scope]);
const picturesIn = (messages: readonly TraceMessage[]) => messages.flatMap(({ imageDigests = [] }) => imageDigests);

/** What the caller has changed since an invoke was recorded, if anything. The runtime's wording does not count. */
export function changeSince(recorded: TraceInvoke, now: Opening): Change | undefined {
  const { given, opening, language, inputs } = recorded;
  if (opening.length === 0) return { part: "the prompt" };
  if (language !== now.language) return { part: "the language" };
  if (!isDeepStrictEqual(namesOf(inputs), namesOf(now.inputs))) return { part: "the names of the variables" };
  if (!isDeepStrictEqual(picturesIn(opening), picturesIn(now.messages))) return { part: "a picture" };
  return given ? changeInGiven(recorded, given, now) : changeSinceFirstRelease(recorded, now);
}

/**
 * Two names by which to look up the records that may open the same: one that holds while the previews are written
 * alike, and one that holds while the data is the same.
 */
export function lookUpNames(invoke: TraceInvoke | Opening): [byPreviews: string, byData: string] {
  const variables: readonly { name: string; shown?: string | undefined }[] =
    invoke.given?.variables ??
    [...previewsIn(invoke as TraceInvoke)].map(([name, block]) => ({ name, shown: block && shortHash(block.body) }));
  return [
    `shown ${byName(variables).map(({ name, shown }) => `${name} ${shown}`)}`,
    `data ${byName(invoke.inputs).map(({ name, digest }) => `${name} ${digest}`)}`,
  ];
}

/** By their first message, the recorded openings that stand in a transcript for what a protocol wrote. */
const substitutes = new WeakMap<Message, { recorded: readonly Message[]; written: readonly Message[] }>();

/** The opening of a record as messages again. A journal has no pictures, so they are taken from today's. */
export function recordedOpening({ opening }: TraceInvoke, written: readonly Message[]): readonly Message[] {
  const images = written.flatMap((message) => message.images ?? []);
  const recorded = freezeMessages(
    opening.map(({ role, content, imageDigests }) =>
      imageDigests
        ? { role, content, images: Object.freeze(images.splice(0, imageDigests.length)) }
        : { role, content },
    ),
  );
  substitutes.set(recorded[0] as Message, { recorded, written });
  return recorded;
}

/** Undoes `recordedOpening`, for a second journal hook that records what the first replays. */
export function asWritten(messages: readonly Message[]): readonly Message[] {
  const known = messages[0] && substitutes.get(messages[0]);
  return known && isDeepStrictEqual(known.recorded, messages) ? known.written : messages;
}
