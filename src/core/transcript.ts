import type { Message } from "./model.js";

interface Tally {
  readonly bytes: number;
  readonly images: number;
}

/** So that a long run does not count its whole transcript again in each turn. */
const tallies = new WeakMap<readonly Message[], Tally>();

const plus = ({ bytes, images }: Tally, message: Message): Tally => ({
  bytes: bytes + Buffer.byteLength(message.content),
  images: images + (message.images?.length ?? 0),
});

export const tallyOf = (messages: readonly Message[]): Tally =>
  tallies.get(messages) ?? messages.reduce(plus, { bytes: 0, images: 0 });

export const charsIn = (messages: readonly Message[]): number =>
  messages.reduce((sum, { content }) => sum + content.length, 0);

export const freezeMessages = (messages: readonly Message[]): readonly Message[] =>
  Object.freeze(messages.map((message) => (Object.isFrozen(message) ? message : Object.freeze({ ...message }))));

/** `messages` must be frozen, and so is the result. */
export function appended(messages: readonly Message[], message: Message): readonly Message[] {
  const longer = Object.freeze([...messages, Object.freeze(message)]);
  tallies.set(longer, plus(tallyOf(messages), message));
  return longer;
}
