import type { LanguageModelV2Usage, LanguageModelV3Usage } from "@ai-sdk/provider";
import type { CallCharge } from "../../core/model.js";

/** The SDK's `providerMetadata`. */
export type SdkMetadata = Readonly<Record<string, Readonly<Record<string, unknown>>>> | undefined;

/** The raw usage of Chat Completions: the total, and the fields that OpenRouter adds. */
interface RawUsage {
  readonly total_tokens?: number;
  readonly prompt_tokens_details?: { readonly cache_write_tokens?: number };
  readonly cost?: unknown;
  readonly is_byok?: boolean;
  readonly cost_details?: { readonly upstream_inference_cost?: number };
}

const isV2 = (usage: LanguageModelV2Usage | LanguageModelV3Usage): usage is LanguageModelV2Usage =>
  typeof usage.inputTokens !== "object";

/** The tokens of a reply, and its cost if a router reported one. */
export function readCharge(usage: LanguageModelV2Usage | LanguageModelV3Usage, metadata: SdkMetadata): CallCharge {
  const counts = isV2(usage) ? countsOfV2(usage, metadata) : countsOfV3(usage);
  const { input, output, total, reasoningTokens, cachedTokens = 0, cacheWriteTokens = 0 } = counts;
  // No prompt is empty, so zero comes from a server that does not count.
  if (!input || output === undefined) return { usage: undefined };
  return {
    usage: {
      inputTokens: Math.max(input, cachedTokens + cacheWriteTokens),
      // xAI, and Google under v2, count reasoning in the total alone.
      outputTokens: Math.max(output, typeof total === "number" ? total - input : 0),
      cachedTokens,
      cacheWriteTokens,
      ...(reasoningTokens ? { reasoningTokens } : {}),
    },
    costUsd: reportedCost(isV2(usage) ? {} : (usage.raw ?? {}), metadata),
  };
}

function reportedCost({ cost, is_byok, cost_details }: RawUsage, metadata: SdkMetadata): number | undefined {
  // With the user's own key, OpenRouter's cost is only its fee, and the gateway's is 0.
  if (typeof cost === "number") return cost + ((is_byok && cost_details?.upstream_inference_cost) || 0);
  return Number(metadata?.gateway?.cost) || undefined;
}

function countsOfV3({ inputTokens, outputTokens, raw }: LanguageModelV3Usage) {
  const { total_tokens: total, prompt_tokens_details: details }: RawUsage = raw ?? {};
  return {
    input: inputTokens.total,
    output: outputTokens.total,
    total,
    reasoningTokens: outputTokens.reasoning,
    cachedTokens: inputTokens.cacheRead,
    cacheWriteTokens: inputTokens.cacheWrite ?? details?.cache_write_tokens ?? 0,
  };
}

function countsOfV2(usage: LanguageModelV2Usage, metadata: SdkMetadata) {
  const { inputTokens = 0, outputTokens: output, totalTokens: total, cachedInputTokens: cachedTokens = 0 } = usage;
  const bedrockWrites: unknown = Object(metadata?.bedrock?.usage).cacheWriteInputTokens;
  const cacheWriteTokens = Number(metadata?.anthropic?.cacheCreationInputTokens ?? bedrockWrites ?? 0);
  // Under v2, the input counts of Anthropic and Bedrock leave out what was read from the cache or written to it.
  const excludesCache = metadata?.anthropic || bedrockWrites !== undefined;
  const input = excludesCache ? inputTokens + cachedTokens + cacheWriteTokens : inputTokens;
  return { input, output, total, reasoningTokens: usage.reasoningTokens, cachedTokens, cacheWriteTokens };
}
