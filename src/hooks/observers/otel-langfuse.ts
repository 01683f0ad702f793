import type { Attributes } from "@opentelemetry/api";
import type { HookEvent } from "../../core/hook.js";
import type { Usage } from "../../core/model.js";
import type { ProgramUse } from "./program-use.js";

// What Langfuse needs on a span beyond the GenAI conventions.

const OBSERVATION_TYPES = { invokeEnter: "agent", querySend: "generation", execSend: "span", callEnter: "tool" };

export function langfuseStartAttributes(type: keyof typeof OBSERVATION_TYPES, isRoot: boolean): Attributes {
  return {
    "langfuse.observation.type": OBSERVATION_TYPES[type],
    // Langfuse lists traces by their root spans, and never receives the application's span above this one.
    ...(isRoot && { "langfuse.internal.is_app_root": true }),
  };
}

/** Langfuse filters on top-level metadata alone, and nests any other attribute. */
export const langfuseProgramAttributes = ({ id, outcome }: ProgramUse): Attributes => ({
  "langfuse.observation.metadata.program_id": id,
  "langfuse.observation.metadata.program_outcome": outcome,
});

/** Langfuse sums these, so they must not overlap, whereas the conventions count cached tokens as input too. */
function usageDetails({ inputTokens, outputTokens, cachedTokens, cacheWriteTokens, reasoningTokens }: Usage) {
  return {
    input: Math.max(0, inputTokens - (cachedTokens ?? 0) - (cacheWriteTokens ?? 0)),
    output: Math.max(0, outputTokens - (reasoningTokens ?? 0)),
    output_reasoning_tokens: reasoningTokens || undefined,
    input_cached_tokens: cachedTokens || undefined,
    input_cache_creation: cacheWriteTokens || undefined,
  };
}

/** For a reply that a hook supplied. Without explicit zeros, Langfuse would count and price the tokens itself. */
const ZERO_USAGE = { usage: { inputTokens: 0, outputTokens: 0 }, costUsd: 0 };

export function langfuseUsageAttributes({ original, sent }: HookEvent<"queryExit">): Attributes {
  const { usage, costUsd } = sent ? (original ?? {}) : ZERO_USAGE;
  return {
    "langfuse.observation.usage_details": usage && JSON.stringify(usageDetails(usage)),
    "langfuse.observation.cost_details": costUsd === undefined ? undefined : JSON.stringify({ total: costUsd }),
  };
}
