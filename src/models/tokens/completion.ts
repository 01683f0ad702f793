import type { ModelReply, ModelRequest, ReplyTokens } from "../../core/model.js";
import { charsIn } from "../../core/transcript.js";
import { ContextOverflowError } from "../../values/errors.js";
import { formatCount } from "../../values/text.js";
import { withTimeouts } from "../timeout.js";
import { historyCache } from "./history.js";
import type { TokenModelOptions } from "./options.js";
import { ReplyText } from "./reply-text.js";
import { chatFormat } from "./template.js";
import type { Vocabulary } from "./vocabulary.js";

export interface SampleRequest {
  readonly promptIds: readonly number[];
  readonly maxTokens: number;
  readonly signal: AbortSignal;
  /** The same for every call of one invoke, and aborted when that ends. */
  readonly invokeSignal: AbortSignal;
  /** Set when the reply is streamed. The sampler calls it with the ids as they are sampled. */
  readonly onIds?: (ids: readonly number[]) => void;
}

export interface SampleResult extends Omit<ReplyTokens, "promptIds"> {
  readonly finish: "stop" | "length";
  readonly cachedTokens: number;
}

/** A backend that samples reply token ids from prompt token ids. */
interface TokenSampler {
  readonly vocabulary: Vocabulary;
  readonly contextWindow: number | undefined;
  /** The longest reply, unless the options set one. */
  readonly defaultOutputTokens: number;
  readonly defaultTimeoutMs?: number;
  sample(request: SampleRequest): Promise<SampleResult>;
}

/** The part of a `Model` that turns messages into token ids, samples a reply and decodes it. */
export interface TokenCompleter {
  readonly contextWindow: number | undefined;
  complete(request: ModelRequest): Promise<ModelReply>;
}

/** Inference engines reserve a few tokens of the context window for their own use. */
const RESERVED_TOKENS = 16;
/** No tokenizer gets near this on average, so a longer prompt is refused without the work of encoding it. */
const MAX_CHARS_PER_TOKEN = 64;

export function tokenCompleter(id: string, sampler: TokenSampler, options: TokenModelOptions): TokenCompleter {
  const { vocabulary, contextWindow } = sampler;
  const window = contextWindow ?? Infinity;
  const { reasoningEffort, timeoutMs = sampler.defaultTimeoutMs } = options;
  const effort = reasoningEffort && { reasoning_effort: reasoningEffort, enable_thinking: reasoningEffort !== "none" };
  const templateVariables = { ...effort, ...options.templateVariables };
  const format = chatFormat(id, vocabulary, { ...options, templateVariables });
  const historyOf = historyCache();
  const overflow = (size: string) =>
    new ContextOverflowError(
      `${id} was sent ${size}, which leaves no room in its window of ${formatCount(window)} tokens; ` +
        "shorten the inputs, add the compaction hook or raise contextWindow.",
    );

  async function complete(request: ModelRequest): Promise<ModelReply> {
    const { messages, signal, onText } = request;
    const chars = charsIn(messages);
    if (chars > window * MAX_CHARS_PER_TOKEN) throw overflow(`${formatCount(chars)} characters`);
    const history = historyOf(request);
    const promptIds = Object.freeze(history.promptFor(request, format));
    const room = window - promptIds.length - RESERVED_TOKENS;
    if (room < 1) throw overflow(`${formatCount(promptIds.length)} tokens`);

    const ceiling = options.maxOutputTokens ?? sampler.defaultOutputTokens;
    const maxTokens = Math.min(room, ceiling, request.maxOutputTokens ?? Infinity);
    const reply = new ReplyText(vocabulary, promptIds, options.reasoningTags);
    const emit = (delta: string) => delta && onText?.(delta);
    const onIds = onText && ((ids: readonly number[]) => emit(reply.add(ids)));
    // No idle timeout, because a server sends nothing while it is paused for a weight update.
    const limits = { id, signal, timeoutMs, idleTimeoutMs: Infinity };
    const { finish, cachedTokens, ...sampled } = await withTimeouts(limits, (signal) =>
      sampler.sample({ promptIds, maxTokens, signal, invokeSignal: request.signal, onIds }),
    );

    const sampledIds = Object.freeze(sampled.sampledIds);
    const { text, rest } = reply.end(sampledIds, finish === "stop");
    emit(rest);
    history.addReply({ turn: request.turn, text, ids: sampledIds });
    const usage = { inputTokens: promptIds.length, outputTokens: sampledIds.length, cachedTokens };
    return { text, finish, usage, tokens: { promptIds, ...sampled } };
  }
  return { contextWindow, complete };
}
