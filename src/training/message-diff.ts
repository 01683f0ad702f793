import type { Message } from "../core/model.js";

/** A list of messages, as new messages and as slices of an earlier list. */
export type MessageDiff = readonly (Message | { readonly start: number; readonly end: number })[];

const NO_IMAGES: NonNullable<Message["images"]> = [];

function isSameMessage(a: Message, b: Message): boolean {
  if (a.role !== b.role || a.content !== b.content) return false;
  const [ours, theirs] = [a.images ?? NO_IMAGES, b.images ?? NO_IMAGES];
  return ours.length === theirs.length && ours.every(({ data }, at) => data === theirs[at]?.data);
}

/**
 * Finds shared slices anywhere, not only at the start, and by value. So the diff stays small under a hook that in every
 * turn rewrites the system message, drops the oldest turn or makes new copies of the messages.
 */
export function diffMessages(before: readonly Message[], after: readonly Message[]): MessageDiff {
  const diff: (Message | { start: number; end: number })[] = [];
  let next = 0;
  const indexOf = (message: Message) => {
    // Starting after the last match keeps a slice whole when messages repeat.
    for (let step = 0; step < before.length; step++) {
      const at = (next + step) % before.length;
      if (isSameMessage(before[at] as Message, message)) return at;
    }
    return undefined;
  };
  for (const message of after) {
    const at = indexOf(message);
    const last = diff.at(-1);
    if (at === undefined) diff.push(plainMessage(message));
    else if (last && "end" in last && last.end === at) last.end++;
    else diff.push({ start: at, end: at + 1 });
    if (at !== undefined) next = at + 1;
  }
  return diff;
}

export const applyDiff = (before: readonly Message[], diff: MessageDiff): Message[] =>
  diff.flatMap((part) => ("role" in part ? part : before.slice(part.start, part.end)));

/** Drops any fields that a hook added. A plain message is not copied, so the rollouts of a conversation share it. */
function plainMessage(message: Message): Message {
  const { role, content, images } = message;
  if (Object.isFrozen(message) && Object.keys(message).length === 2) return message;
  return Object.freeze({ role, content, ...(images?.length && { images }) });
}

export const assistantMessage = (content: string): Message => plainMessage({ role: "assistant", content });
