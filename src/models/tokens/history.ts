import type { Message, ModelRequest } from "../../core/model.js";
import { startsWithMessages } from "../messages.js";
import type { ChatFormat } from "./template.js";

interface SampledReply {
  readonly turn: number;
  readonly text: string;
  readonly ids: readonly number[];
}

/** A sampled reply, and the messages and ids between it and the next one. A prompt's first segment has no reply. */
interface PromptSegment {
  readonly reply: SampledReply | undefined;
  readonly messages: readonly Message[];
  readonly ids: readonly number[];
}

/**
 * The token ids that one model has read and written in one invoke. Prompts reuse the sampled ids, because decoding and
 * re-encoding may give different ones, and a reply's text omits its reasoning.
 */
class TokenHistory {
  readonly #replies: SampledReply[] = [];
  #segments: readonly PromptSegment[] = [];

  constructor(readonly invokeId: string) {}

  addReply(reply: SampledReply): void {
    this.#replies.push(reply);
  }

  /** A segment depends only on the messages up to its end, so under any template a longer history only appends ids. */
  promptFor({ messages, turn }: ModelRequest, format: ChatFormat): number[] {
    const boundaries = [{ at: -1, reply: undefined }, ...this.#repliesIn(messages, turn)];
    let unchanged = true;
    this.#segments = boundaries.map(({ at, reply }, index): PromptSegment => {
      const end = boundaries[index + 1]?.at ?? messages.length;
      const own = messages.slice(at + 1, end);
      const cached = this.#segments[index];
      const sameMessages = cached?.messages.length === own.length && startsWithMessages(own, cached.messages);
      unchanged &&= sameMessages && cached.reply === reply;
      if (cached && unchanged) return cached;
      const ids = reply ? format.after(messages.slice(0, end), at, reply.ids) : format.opening(own);
      return { reply, messages: own, ids };
    });
    return this.#segments.flatMap(({ reply, ids }) => (reply ? reply.ids.concat(ids) : ids));
  }

  /** Matches messages to sampled replies, newest first: replies can have equal text, and hooks drop the oldest. */
  #repliesIn(messages: readonly Message[], turn: number): { at: number; reply: SampledReply }[] {
    const found: { at: number; reply: SampledReply }[] = [];
    let end = this.#replies.length;
    for (let at = messages.length - 2; at > 0; at--) {
      const { role, content } = messages[at] as Message;
      // Consecutive assistant messages are merged for the template, and so no longer match what was sampled.
      if (role !== "assistant" || messages[at - 1]?.role === role || messages[at + 1]?.role === role) continue;
      const newestBefore = (limit: number) => {
        let index = end - 1;
        const matches = (reply: SampledReply) => reply.turn < limit && reply.text === content;
        while (index >= 0 && !matches(this.#replies[index] as SampledReply)) index--;
        return this.#replies[index];
      };
      // Prefer an earlier turn: a side query shares the next reply's turn. But direct callers may not number turns.
      const reply = newestBefore(found.at(-1)?.reply.turn ?? turn) ?? newestBefore(Infinity);
      if (!reply) continue;
      found.push({ at, reply });
      end = this.#replies.lastIndexOf(reply, end - 1);
    }
    return found.reverse();
  }
}

/** Caches each invoke's history weakly by both signal and first message, as a wrapper or hook may replace either. */
export function historyCache(): (request: ModelRequest) => TokenHistory {
  const cache = new WeakMap<object, TokenHistory>();
  return ({ invokeId, signal, messages }) => {
    const keys = [signal, ...messages.slice(0, 1)];
    const found = keys.map((key) => cache.get(key)).find((history) => history?.invokeId === invokeId);
    const history = found ?? new TokenHistory(invokeId);
    for (const key of keys) cache.set(key, history);
    return history;
  };
}
