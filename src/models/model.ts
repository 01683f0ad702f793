import {
  type AiSdkModel,
  type CallCharge,
  costOf,
  type Model,
  type ModelReply,
  type ModelRequest,
} from "../core/model.js";
import { JazError, UsageError } from "../values/errors.js";
import { backendModel } from "./backends.js";
import { toModelError } from "./classify.js";
import { BrokenReply } from "./failure.js";
import { checkModelOptions, type ModelOptions } from "./options.js";
import { findListing, type ModelListing } from "./prices.js";
import { EXAMPLE_ID } from "./recommended.js";
import { LoweredCeilingReached, SdkCaller } from "./sdk/caller.js";
import { isAiSdkModel, namedSource, sdkSource, serverOwnerOf } from "./source.js";
import { withTimeouts } from "./timeout.js";

/** xAI applies the output ceiling to the visible reply only, so reasoning can exceed it. */
const GROK_THAT_REASONS = /(^|\/)grok-(?!.*non-reasoning)(?![23](?!-mini))/;

/**
 * A model from its `"provider/name"`, or from a language model of the AI SDK.
 *
 * @example
 * model("anthropic/claude-sonnet-5-5", { reasoningEffort: "low" });
 * model("openai/qwen3", { baseUrl: "http://localhost:8080/v1" });
 */
export function model(choice: string | AiSdkModel, options: ModelOptions = {}): Model {
  if (typeof choice !== "string" && !isAiSdkModel(choice)) {
    throw new UsageError(`model() takes an id such as "${EXAMPLE_ID}", or an AI SDK language model.`);
  }
  checkModelOptions(options);
  const backend = typeof choice === "string" && backendModel(choice, options);
  if (backend) return backend;
  // The options hold keys, so they stay in this closure, where printing the model cannot reveal them.
  const settings = { ...options };
  const source = typeof choice === "string" ? namedSource(choice, settings) : sdkSource(choice, settings);
  const { id, baseUrl } = source;
  const provider = serverOwnerOf(source);
  // Only these report `cost` in US dollars. On another server that field may be in any unit.
  const reportsCost = ["openrouter", "gateway"].includes(provider ?? source.provider);
  const caller = new SdkCaller(source, settings);
  let listing: ModelListing | undefined;
  const listed = () => (listing ??= findListing(source, settings.providerOptions));
  const costFor = ({ usage, costUsd }: CallCharge) => {
    if (!usage || settings.price) return costOf(usage, settings.price);
    return (reportsCost ? costUsd : undefined) ?? listed().cost?.(usage);
  };

  async function attempt(request: ModelRequest, signal: AbortSignal, onProgress: () => void): Promise<ModelReply> {
    const { key = "", keyAdvice, load } = source.access();
    try {
      const { messages, maxOutputTokens, wantsTokens, onText } = request;
      return await caller.call(await load(), { messages, maxOutputTokens, wantsTokens, onText, signal, onProgress });
    } catch (error) {
      if (error instanceof JazError) throw error;
      const used = error instanceof BrokenReply || error instanceof LoweredCeilingReached ? error.charge : undefined;
      const charge = used && { usage: used.usage, costUsd: costFor(used) };
      const secrets = [key, ...Object.values(settings.headers ?? {})];
      const context = { id, baseUrl, keyAdvice, secrets, provider, retires: listed().retires, charge };
      throw toModelError(error instanceof LoweredCeilingReached ? error.cause : error, context);
    }
  }

  return {
    id,
    maxOutputTokens: settings.maxOutputTokens,
    vision: settings.vision ?? true,
    ...(GROK_THAT_REASONS.test(source.name) && { exceedsCeiling: true }),
    get price() {
      return settings.price ?? listed().price;
    },
    get contextWindow() {
      return settings.contextWindow ?? source.reported.contextWindow ?? listed().contextWindow;
    },
    get inputLimit() {
      return settings.contextWindow ? undefined : listed().input;
    },
    get outputLimit() {
      return caller.outputLimit ?? listed().output;
    },
    async complete(request) {
      const { timeoutMs, idleTimeoutMs, rawResponse } = settings;
      const limits = { id, signal: request.signal, timeoutMs, idleTimeoutMs };
      const { raw, ...reply } = await withTimeouts(limits, (signal, onProgress) =>
        attempt(request, signal, onProgress),
      );
      return { ...reply, costUsd: costFor(reply), ...(rawResponse && { raw }) };
    },
  };
}
