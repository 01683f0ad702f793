import type { ModelReply, ModelRequest, ReplyTokens } from "../../core/model.js";
import { charsIn } from "../../core/transcript.js";
import { ContextOverflowError } from "../../values/errors.js";
import { formatCount } from "../../values/text.js";
import { withTimeouts } from "../timeout.js";
import { histories } from "./history.js";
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
  /** Present when someone is watching: call it with the ids as they are sampled. */
  readonly onIds?: (ids: readonly number[]) => void;
}

export interface Sampled extends Omit<ReplyTokens, "promptIds"> {
  readonly finish: "stop" | "length";
  readonly cachedTokens: number;
}

/** Ids in, ids out. */
interface Sampler {
  readonly vocabulary: Vocabulary;
  readonly contextWindow: number | undefined;
  /** The longest reply, unless the options set one. */
  readonly usualOutputTokens: number;
  readonly defaultTimeoutMs?: number;
  sample(request: SampleRequest): Promise<Sampled>;
}

/** A sampler that has been loaded, as the working part of a `Model`. */
export interface Completer {
  readonly contextWindow: number | undefined;
  complete(request: ModelRequest): Promise<ModelReply>;
}

/** Engines keep a few places of the window for themselves. */
const SPARE_TOKENS = 16;
/** No tokenizer gets near this on average, so a longer prompt is refused without the work of encoding it. */
const MAX_CHARS_PER_TOKEN = 64;

export function completer(id: string, sampler: Sampler, options: TokenModelOptions): Completer {
  const { vocabulary, contextWindow } = sampler;
  const window = contextWindow ?? Infinity;
  const { reasoningEffort, timeoutMs = sampler.defaultTimeoutMs } = options;
  const effort = reasoningEffort && { reasoning_effort: reasoningEffort, enable_thinking: reasoningEffort !== "none" };
  const templateVariables = { ...effort, ...options.templateVariables };
  const format = chatFormat(id, vocabulary, { ...options, templateVariables });
  const historyOf = histories();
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
    const room = window - promptIds.length - SPARE_TOKENS;
    if (room < 1) throw overflow(`${formatCount(promptIds.length)} tokens`);

    const ceiling = options.maxOutputTokens ?? sampler.usualOutputTokens;
    const maxTokens = Math.min(room, ceiling, request.maxOutputTokens ?? Infinity);
    const reply = new ReplyText(vocabulary, promptIds, options.reasoningTags);
    const show = (delta: string) => delta && onText?.(delta);
    const onIds = onText && ((ids: readonly number[]) => show(reply.add(ids)));
    // A server is silent while it is paused for new weights.
    const limits = { id, signal, timeoutMs, idleTimeoutMs: Infinity };
    const { finish, cachedTokens, ...sampled } = await withTimeouts(limits, (signal) =>
      sampler.sample({ promptIds, maxTokens, signal, invokeSignal: request.signal, onIds }),
    );

    const sampledIds = Object.freeze(sampled.sampledIds);
    const { text, rest } = reply.end(sampledIds, finish === "stop");
    show(rest);
    history.remember({ turn: request.turn, text, ids: sampledIds });
    const usage = { inputTokens: promptIds.length, outputTokens: sampledIds.length, cachedTokens };
    return { text, finish, usage, tokens: { promptIds, ...sampled } };
  }
  return { contextWindow, complete };
}
