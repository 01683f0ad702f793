import type { AiSdkModel } from "../../core/model.js";
import type { ReasoningEffort } from "../options.js";
import { apiOf, isClaude } from "./api.js";

type OptionGroup = Readonly<Record<string, unknown>>;

/** For the models that take a number of tokens in place of a level. */
const THINKING_BUDGETS = { none: 0, low: 2_048, medium: 8_192, high: 16_384, xhigh: 24_576 };
const CLAUDE_WITH_BUDGET = /claude-(3|(haiku|sonnet|opus)-4([-.][015](?!\d)|-20|@|$))/;
/** Anthropic refuses a smaller thinking budget. */
const MIN_THINKING_TOKENS = 1_024;
const ANSWER_TOKENS = 4_096;

/** Translates `reasoningEffort` to the options of the model's provider. */
export function effortOptions(model: AiSdkModel, effort: ReasoningEffort | undefined): OptionGroup {
  if (effort === undefined) return {};
  const off = effort === "none";
  const budget = { type: "enabled", budgetTokens: THINKING_BUDGETS[effort] };
  const takesBudget = CLAUDE_WITH_BUDGET.test(model.modelId);
  switch (apiOf(model)) {
    case "responses":
      // The SDK recognizes a reasoning model by its name, but a deployment on Azure can have any name.
      return { reasoningEffort: effort, ...(model.provider.startsWith("azure") && { forceReasoning: true }) };
    case "anthropic":
      if (off) return { thinking: { type: "disabled" } };
      return takesBudget ? { thinking: budget } : { thinking: { type: "adaptive" }, effort };
    case "google": {
      const thinkingLevel = off ? "minimal" : effort.replace("xhigh", "high");
      const isGemini2 = model.modelId.includes("gemini-2");
      return { thinkingConfig: isGemini2 ? { thinkingBudget: THINKING_BUDGETS[effort] } : { thinkingLevel } };
    }
    case "bedrock": {
      if (off) return isClaude(model) ? { additionalModelRequestFields: { thinking: { type: "disabled" } } } : {};
      const type = isClaude(model) ? "adaptive" : "enabled";
      return { reasoningConfig: takesBudget ? budget : { type, maxReasoningEffort: effort } };
    }
    case "chat":
      if (model.provider.startsWith("openrouter")) return { reasoning: { effort } };
      if (off && model.provider.startsWith("deepseek")) return { thinking: { type: "disabled" } };
      return { reasoningEffort: effort };
  }
}

/**
 * The SDK adds Claude's thinking budget on top of `maxOutputTokens`, but a ceiling has to cover both. So the ceiling is
 * split between them, with room kept for the answer.
 */
export function splitCeiling(model: AiSdkModel, ceiling: number, options: OptionGroup) {
  const api = apiOf(model);
  const field = api === "bedrock" ? "reasoningConfig" : "thinking";
  const thinking: { type?: string; budgetTokens?: number } = Object(options[field]);
  const maybeClaude = isClaude(model) || model.modelId.includes("application-inference-profile");
  const addsBudget = api === "anthropic" || (api === "bedrock" && maybeClaude && thinking.budgetTokens !== undefined);
  if (!addsBudget || thinking.type !== "enabled") return { maxOutputTokens: ceiling, options };
  const room = ceiling - Math.min(ANSWER_TOKENS, Math.ceil(ceiling / 4));
  const budgetTokens = Math.min(thinking.budgetTokens ?? MIN_THINKING_TOKENS, room);
  return room < MIN_THINKING_TOKENS
    ? { maxOutputTokens: ceiling, options: { ...options, [field]: { type: "disabled" } } }
    : { maxOutputTokens: ceiling - budgetTokens, options: { ...options, [field]: { ...thinking, budgetTokens } } };
}
