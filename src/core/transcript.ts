import type { Message } from "./model.js";

interface TranscriptSize {
  readonly bytes: number;
  readonly images: number;
}

/** A cache, so that a long run does not measure its whole transcript again in each turn. */
const sizes = new WeakMap<readonly Message[], TranscriptSize>();

const plus = ({ bytes, images }: TranscriptSize, message: Message): TranscriptSize => ({
  bytes: bytes + Buffer.byteLength(message.content),
  images: images + (message.images?.length ?? 0),
});

export const tallyOf = (messages: readonly Message[]): TranscriptSize =>
  sizes.get(messages) ?? messages.reduce(plus, { bytes: 0, images: 0 });

export const charsIn = (messages: readonly Message[]): number =>
  messages.reduce((sum, { content }) => sum + content.length, 0);

export const freezeMessages = (messages: readonly Message[]): readonly Message[] =>
  Object.freeze(messages.map((message) => (Object.isFrozen(message) ? message : Object.freeze({ ...message }))));

/** `messages` must be frozen, and so is the result. */
export function appended(messages: readonly Message[], added: readonly Message[]): readonly Message[] {
  const longer = Object.freeze([...messages, ...added.map((message) => Object.freeze(message))]);
  sizes.set(longer, added.reduce(plus, tallyOf(messages)));
  return longer;
}
