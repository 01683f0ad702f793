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
import { findListing, type Listing } from "./prices.js";
import { EXAMPLE_ID } from "./recommended.js";
import { CutByRefusal, SdkCaller } from "./sdk/caller.js";
import { isAiSdkModel, namedSource, sdkSource, serverOwnerOf } from "./source.js";
import { withTimeouts } from "./timeout.js";

/** xAI applies a ceiling to the visible reply alone. */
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
  // Keys stay in this closure, out of reach of whatever prints the model.
  const settings = { ...options };
  const source = typeof choice === "string" ? namedSource(choice, settings) : sdkSource(choice, settings);
  const { id, baseUrl } = source;
  const provider = serverOwnerOf(source);
  // Elsewhere a field named cost may be in any unit.
  const reportsCost = ["openrouter", "gateway"].includes(provider ?? source.provider);
  const caller = new SdkCaller(source, settings);
  let listing: Listing | undefined;
  const listed = () => (listing ??= findListing(source, settings.providerOptions));
  const costFor = ({ usage, costUsd }: CallCharge) => {
    if (!usage || settings.price) return costOf(usage, settings.price);
    return (reportsCost ? costUsd : undefined) ?? listed().cost?.(usage);
  };

  async function attempt(request: ModelRequest, signal: AbortSignal, onProgress: () => void): Promise<ModelReply> {
    const { key = "", keyAdvice, load } = source.access();
    try {
      const { messages, maxOutputTokens, onText } = request;
      return await caller.call(await load(), { messages, maxOutputTokens, onText, signal, onProgress });
    } catch (error) {
      if (error instanceof JazError) throw error;
      const bill = error instanceof BrokenReply || error instanceof CutByRefusal ? error.bill : undefined;
      const secrets = [key, ...Object.values(settings.headers ?? {})];
      const spent = bill && { usage: bill.usage, costUsd: costFor(bill) };
      throw toModelError(error instanceof CutByRefusal ? error.cause : error, {
        id,
        baseUrl,
        keyAdvice,
        secrets,
        provider,
        retires: listed().retires,
        spent,
      });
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
      return settings.contextWindow ?? source.learnt.contextWindow ?? listed().contextWindow;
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
