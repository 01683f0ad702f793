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
 * turn rewrites the system message, drops the oldest turn or makes new copies of the messages. A journal's `patchOf`
 * would not do, since it keeps only hashes of images and does not intern messages.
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
    if (at === undefined) diff.push(intern(message));
    else if (last && "end" in last && last.end === at) last.end++;
    else diff.push({ start: at, end: at + 1 });
    if (at !== undefined) next = at + 1;
  }
  return diff;
}

export const applyDiff = (before: readonly Message[], diff: MessageDiff): Message[] =>
  diff.flatMap((part) => ("role" in part ? part : before.slice(part.start, part.end)));

/** The messages that rollouts still hold, by role and text. */
const interned: Record<Message["role"], Map<string, WeakRef<Message>>> = {
  system: new Map(),
  user: new Map(),
  assistant: new Map(),
};
const collected = new FinalizationRegistry<Message>(({ role, content }) => {
  if (!interned[role].get(content)?.deref()) interned[role].delete(content);
});

/**
 * The one frozen copy of a message, without any fields that a hook added. A conversation reads its transcript anew for
 * each invoke, so without this each of its rollouts would hold all the earlier text again.
 */
function intern(message: Message): Message {
  const { role, content, images } = message;
  const known = interned[role].get(content)?.deref();
  if (known && isSameMessage(known, message)) return known;
  const copy = Object.freeze({ role, content, ...(images?.length && { images }) });
  interned[role].set(content, new WeakRef(copy));
  collected.register(copy, { role, content });
  return copy;
}

export const assistantMessage = (content: string): Message => intern({ role: "assistant", content });
