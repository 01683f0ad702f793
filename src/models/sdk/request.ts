import type { AiSdkModel, Message } from "../../core/model.js";
import type { Image } from "../../values/image.js";
import { wellFormed } from "../messages.js";
import type { ModelOptions } from "../options.js";
import { apiOf, isClaude, optionGroups } from "./api.js";
import type { RequestVariant } from "./corrections.js";
import { effortOptions, splitCeiling } from "./reasoning.js";

const CACHE_CONTROL = { anthropic: { cacheControl: { type: "ephemeral" } } };
const CACHE_POINT = { bedrock: { cachePoint: { type: "default" } } };
/** Bedrock refuses a cache point for these. */
const UNCACHED_CLAUDE = /claude-(v2|instant|3-(haiku|sonnet|opus|5-sonnet))/;
/** The history keeps only each reply's final answer, so every earlier assistant message has that phase. */
const FINAL_ANSWER = { openai: { phase: "final_answer" }, azure: { phase: "final_answer" } };

/** The argument of `doGenerate` and `doStream`, which specifications v2 to v4 have in common. */
export function sdkRequest(
  model: AiSdkModel,
  messages: readonly Message[],
  options: ModelOptions,
  variant: RequestVariant,
) {
  const { headers, temperature, topP, seed, providerOptions = {} } = options;
  const groups = optionGroups(model);
  const group = groups.find((name) => providerOptions[name]) ?? (groups.at(-1) as string);
  const merged = {
    // By default, OpenAI stores every prompt and reply for 30 days.
    ...(apiOf(model) === "responses" && { store: false }),
    ...effortOptions(model, options.reasoningEffort),
    ...Object.fromEntries(variant.tokenFields.map((field) => [field, true])),
    ...providerOptions[group],
  };
  const { maxOutputTokens, options: groupOptions } = withCeiling(model, merged, variant);
  return {
    prompt: toPrompt(model, messages, variant.phases),
    headers,
    temperature,
    topP,
    seed,
    maxOutputTokens,
    providerOptions:
      Object.keys(groupOptions).length > 0 ? { ...providerOptions, [group]: groupOptions } : options.providerOptions,
    includeRawChunks: variant.tokenFields.length > 0 || options.rawResponse,
  };
}

function withCeiling(
  model: AiSdkModel,
  options: Record<string, unknown>,
  { ceiling, ceilingField }: RequestVariant,
): { maxOutputTokens?: number; options: object } {
  if (ceiling === Infinity) return { options };
  if (ceilingField === "max_completion_tokens") return { options: { ...options, max_completion_tokens: ceiling } };
  return splitCeiling(model, ceiling, options);
}

/** Claude caches a prompt only up to an explicit marker. The other models cache prefixes automatically. */
function cacheMarker(model: AiSdkModel): object | undefined {
  const api = apiOf(model);
  if (api === "bedrock") return isClaude(model) && !UNCACHED_CLAUDE.test(model.modelId) ? CACHE_POINT : undefined;
  return api === "anthropic" || isClaude(model) ? CACHE_CONTROL : undefined;
}

const isBlank = (text: string) => !/\S/.test(text);

/** Providers refuse blank messages, broken Unicode, and system messages in the middle of a conversation. */
function toPrompt(model: AiSdkModel, transcript: readonly Message[], phases: boolean): object[] {
  const messages = transcript.filter(({ role, content }) => role !== "system" || !isBlank(content));
  const systemCount = messages.findIndex(({ role }) => role !== "system");
  const providerOptions = cacheMarker(model);
  return messages.map(({ role, content, images = [] }, index) => {
    const text = isBlank(content) ? "(empty)" : wellFormed(content);
    const marker = providerOptions &&
      (index === systemCount - 1 || index === messages.length - 1) && { providerOptions };
    if (index < systemCount) return { role, content: text, ...marker };
    const phase = phases && role === "assistant" && { providerOptions: FINAL_ANSWER };
    const files = images.map((image) => filePart(image, model.specificationVersion));
    return {
      role: role === "assistant" ? role : "user",
      content: [{ type: "text", text, ...phase }, ...files],
      ...marker,
    };
  });
}

function filePart({ mediaType, data }: Image, specification: string): object {
  return { type: "file", mediaType, data: /^v[23]$/.test(specification) ? data : { type: "data", data } };
}
