import { inputWindowOf, type Message, type Model } from "../../core/model.js";
import { tallyOf } from "../../core/transcript.js";

/** An upper bound on the tokens of one model call. */
export interface UsageBound {
  readonly model: Model;
  readonly inputTokens: number;
  readonly outputTokens: number;
}

/** The ceiling for a model whose own limit is unknown, until a reply shows that it needs more. */
export const DEFAULT_OUTPUT_TOKENS = 16_384;
const MAX_UNLISTED_OUTPUT_TOKENS = 131_072;
/** A reply that is cut off never runs, so a lower ceiling would buy nothing. OpenAI refuses one under 16. */
const MIN_OUTPUT_TOKENS = 64;
/** Room for what a chat template adds around each message and before the reply. */
const TEMPLATE_TOKENS = 16;
/** An image is charged by its pixels, not its bytes. The most known is gpt-4o-mini's 2,833 and eight tiles of 5,667. */
const IMAGE_TOKENS = 50_000;

/** Bounds the input by its bytes, since no tokenizer makes more than one token from a byte. */
export function usageBoundOf(model: Model, messages: readonly Message[], ceiling?: number): UsageBound {
  const { bytes, images } = tallyOf(messages);
  const textTokens = bytes + TEMPLATE_TOKENS * (messages.length + 1);
  return {
    model,
    inputTokens: textTokens + images * IMAGE_TOKENS,
    outputTokens: longestReply(model, textTokens, ceiling),
  };
}

/**
 * What a call is taken to have used if its usage never becomes known. A model that takes no ceiling reserves its
 * longest reply, and charging all of that for one broken connection would empty most budgets.
 */
export const assumedUsage = (bound: UsageBound): UsageBound =>
  bound.model.exceedsCeiling ? { ...bound, outputTokens: Math.min(bound.outputTokens, DEFAULT_OUTPUT_TOKENS) } : bound;

export const withShortestReply = (bound: UsageBound): UsageBound => ({
  ...bound,
  outputTokens: Math.min(bound.outputTokens, MIN_OUTPUT_TOKENS),
});

function longestReply(model: Model, inputTokens: number, ceiling: number | undefined): number {
  const { contextWindow, inputLimit = Infinity, maxOutputTokens, outputLimit, exceedsCeiling } = model;
  // Where the list gives a whole window as both limits, as for Mistral, input and reply share it.
  const shared = contextWindow === undefined || (outputLimit ?? 0) >= inputLimit;
  const window = shared ? inputWindowOf(model) : contextWindow;
  // Servers refuse a ceiling that does not fit in the context window beside the input.
  const room = Math.floor(Math.max(window - inputTokens, window / 8, MIN_OUTPUT_TOKENS));
  const limit = Math.min(room, outputLimit ?? MAX_UNLISTED_OUTPUT_TOKENS);
  if (exceedsCeiling) return limit;
  if (maxOutputTokens !== undefined) return Math.min(maxOutputTokens, ceiling ?? Infinity);
  return Math.min(limit, ceiling ?? outputLimit ?? DEFAULT_OUTPUT_TOKENS);
}
