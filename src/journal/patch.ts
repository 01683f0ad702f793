import { fingerprint } from "../core/identity.js";
import type { Message } from "../core/model.js";
import type { TraceMessage, TracePatch } from "./trace.js";

/** A message as a model gets it, or as a trace has it. */
type AnyMessage = Message & TraceMessage;

/** Images are stored as hashes, so that prompts with the same text and different images still differ. */
export function storeMessage({ role, content, images, imageDigests }: AnyMessage): TraceMessage {
  const digests = images?.map(({ data }) => fingerprint(data)) ?? imageDigests;
  return digests?.length ? { role, content, imageDigests: digests } : { role, content };
}

const same = (a: AnyMessage | undefined, b: AnyMessage) =>
  a === b ||
  (a?.role === b.role && a.content === b.content && a.images === b.images && a.imageDigests === b.imageDigests);

/** Encodes `messages` as a patch on `base` followed by `more`. Returns undefined if they equal `base`. */
export function patchOf(
  messages: readonly Message[],
  base: readonly Message[],
  more: readonly Message[] = [],
): TracePatch | undefined {
  if (messages === base || (messages.length === base.length && messages.every((one, at) => same(base[at], one)))) {
    return undefined;
  }
  const known = [...base, ...more];
  let places: Map<string, number> | undefined;
  const anywhere = ({ content }: Message) => {
    places ??= new Map(known.map((message, at) => [message.content, at]));
    return places.get(content) ?? -1;
  };
  const patch: TracePatch = [];
  for (const [index, message] of messages.entries()) {
    const run = patch.at(-1);
    if (Array.isArray(run) && same(known[run[1]], message)) run[1]++;
    else {
      const from = [base.length + index, index].find((at) => same(known[at], message)) ?? anywhere(message);
      patch.push(same(known[from], message) ? [from, from + 1] : storeMessage(message));
    }
  }
  return patch;
}

/** The messages that a patch stands for. Those from `base` are the same objects. */
export const expandRanges = (patch: TracePatch, base: readonly TraceMessage[]): TraceMessage[] =>
  patch.flatMap((part) => (Array.isArray(part) ? base.slice(...part) : [part]));

/** How many messages a patch stands for, if its ranges lie within their list. */
export const lengthOfPatch = (patch: TracePatch): number =>
  patch.reduce((length, part) => length + (Array.isArray(part) ? Math.max(0, part[1] - part[0]) : 1), 0);

export const applyPatch = (patch: TracePatch | undefined, base: readonly Message[]): TraceMessage[] =>
  (patch ? expandRanges(patch, base) : base).map(storeMessage);

/** The new messages in a patch, without its ranges. */
export const messagesAddedBy = (patch: TracePatch | undefined): TraceMessage[] =>
  patch?.flatMap((part) => (Array.isArray(part) ? [] : [part])) ?? [];
