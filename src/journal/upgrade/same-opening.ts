import { isDeepStrictEqual } from "node:util";
import type { Message } from "../../core/model.js";
import { freezeMessages } from "../../core/transcript.js";
import { isObject } from "../../values/kinds.js";
import type { TraceInput, TraceInvoke, TraceMessage } from "../trace.js";
import { type CurrentOpening, changeInGiven, type OpeningChange } from "./caller-input.js";
import { changeSinceFirstRelease, previewsIn } from "./first-release.js";
import { shortHash } from "./wording.js";

const byName = <T extends { name: string }>(list: readonly T[]) => list.toSorted((a, b) => (a.name < b.name ? -1 : 1));
const namesOf = (inputs: readonly TraceInput[]) => byName(inputs).map(({ name, scope }) => [name, scope]);
const imagesIn = (messages: readonly TraceMessage[]) => messages.flatMap(({ imageDigests = [] }) => imageDigests);

/** What the caller has changed since an invoke was recorded, if anything. The runtime's wording does not count. */
export function changeSince(recorded: TraceInvoke, now: CurrentOpening): OpeningChange | undefined {
  const { given, opening, language, inputs } = recorded;
  if (opening.length === 0) return { part: "the prompt" };
  if (language !== now.language) return { part: "the language" };
  if (!isDeepStrictEqual(namesOf(inputs), namesOf(now.inputs))) return { part: "the names of the variables" };
  if (!isDeepStrictEqual(imagesIn(opening), imagesIn(now.messages))) return { part: "a picture" };
  return given ? changeInGiven(recorded, given, now) : changeSinceFirstRelease(recorded, now);
}

/** Whether the inputs have the same names, and differ at most in objects, whose contents may change with time. */
export function hasSameTask({ inputs, language }: TraceInvoke, now: CurrentOpening): boolean {
  const fixed = (list: readonly TraceInput[]) =>
    byName(list).map(({ name, digest }) => [name, isObject(now.values[name]) ? undefined : digest]);
  return language === now.language && isDeepStrictEqual(fixed(inputs), fixed(now.inputs));
}

/**
 * Two index keys for finding records that may have the same opening. The first is stable while previews are worded
 * alike, and the second while the data is the same.
 */
export function openingIndexKeys(invoke: TraceInvoke | CurrentOpening): [byPreviews: string, byData: string] {
  const variables: readonly { name: string; shown?: string | undefined }[] =
    invoke.given?.variables ??
    [...previewsIn(invoke as TraceInvoke)].map(([name, block]) => ({ name, shown: block && shortHash(block.body) }));
  return [
    `shown ${byName(variables).map(({ name, shown }) => `${name} ${shown}`)}`,
    `data ${byName(invoke.inputs).map(({ name, digest }) => `${name} ${digest}`)}`,
  ];
}

/** For each recorded opening put into a transcript, keyed by its first message: the messages that it replaced. */
const substitutes = new WeakMap<Message, { recorded: readonly Message[]; written: readonly Message[] }>();

/** Rebuilds a record's opening as messages. A journal has no images, so they come from the current opening. */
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
