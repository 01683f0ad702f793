import { createRequire } from "node:module";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { LanguageModelV3, LanguageModelV3GenerateResult, LanguageModelV3Prompt } from "@ai-sdk/provider";
import { APICallError, wrapLanguageModel } from "ai";
import { ContextOverflowError, UsageError } from "jaz-ts";
import { Agent, fetch as undiciFetch } from "undici";
import { sourceHash } from "../hashes.js";
import type { Meter } from "../meter.js";
import type { Limits, Runtime } from "./runtime.js";
import { type CallSettings, toolLoop } from "./tool-loop.js";

interface AiSdkOptions {
  readonly id: string;
  readonly baseUrl: string | undefined;
  readonly apiKey: string | undefined;
  readonly settings: CallSettings;
  readonly limits: Limits;
}

/** How providers and local servers say that a request is too long. */
const OVERFLOW = /context.(size|length|window)|prompt is too long|exceeds the maximum number of tokens/i;

/** Node's own fetch gives up on a slow local server after five minutes. */
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
const fetch = ((url: string, init: object) => undiciFetch(url, { ...init, dispatcher })) as typeof globalThis.fetch;

function languageModel({ id, baseUrl: baseURL, apiKey }: AiSdkOptions): LanguageModelV3 {
  const [, provider, name = ""] = /^([^/]*)\/(.*)/.exec(id) ?? [];
  const server = { baseURL, apiKey: baseURL ? (apiKey ?? "none") : undefined, fetch };
  if (provider === "anthropic") return createAnthropic(server)(name);
  if (provider === "google") return createGoogleGenerativeAI(server)(name);
  if (provider !== "openai") throw new UsageError("The ai-sdk runtime takes openai/, anthropic/ and google/ models.");
  return baseURL ? createOpenAICompatible({ ...server, baseURL, name: "openai" })(name) : createOpenAI(server)(name);
}

type Part = Exclude<LanguageModelV3Prompt[number]["content"], string>[number];

/** Without the ids of calls, which differ from run to run. */
function textOf(content: string | readonly (Part | LanguageModelV3GenerateResult["content"][number])[]): string {
  if (typeof content === "string") return content;
  const asText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  const parts = content.map((part) => {
    if (part.type === "tool-call") return `${part.toolName}(${asText(part.input)})`;
    if ("output" in part && "value" in part.output) return asText(part.output.value);
    return part.type === "text" ? part.text : "";
  });
  return parts.filter(Boolean).join("\n");
}

function meteredModel(model: LanguageModelV3, meter: Meter): LanguageModelV3 {
  const ask = async (generate: () => PromiseLike<LanguageModelV3GenerateResult>) => {
    try {
      const { content, finishReason, usage } = await generate();
      return { content, finishReason, usage, warnings: [] };
    } catch (error) {
      const overflowed = APICallError.isInstance(error) && OVERFLOW.test(error.message);
      throw overflowed ? new ContextOverflowError(error.message) : error;
    }
  };
  return wrapLanguageModel({
    model,
    middleware: {
      specificationVersion: "v3",
      wrapGenerate({ doGenerate, params: { prompt, tools } }) {
        const texts = prompt.map(({ content }) => textOf(content));
        return meter.call({
          depth: 1,
          read: texts.slice(prompt.findLastIndex(({ role }) => role === "assistant") + 1).join("\n"),
          request: [prompt, tools],
          chars: texts.join("").length + (tools ? JSON.stringify(tools).length : 0),
          ask: () => ask(doGenerate),
          summarize: ({ content, usage }) => ({
            reply: textOf(content),
            inputTokens: usage.inputTokens.total ?? null,
            outputTokens: usage.outputTokens.total ?? null,
          }),
        });
      },
    },
  });
}

/** Plain tool calling: the model runs no code, and its data is in the prompt. */
export function aiSdk(options: AiSdkOptions): Runtime {
  const { id, baseUrl, settings, limits } = options;
  const model = languageModel(options);
  const { version } = createRequire(import.meta.url)("ai/package.json");
  return {
    name: `AI SDK ${version}`,
    limits,
    fingerprint: async () => [id, baseUrl, settings, await sourceHash(import.meta.url)],
    async attempt(episode, meter) {
      const call = { ...settings, model: meteredModel(model, meter), abortSignal: meter.signal };
      const ending = await toolLoop(episode, call, limits).catch((error) => {
        if (error instanceof ContextOverflowError) return { stop: "context overflow" as const, error: String(error) };
        if (meter.signal.aborted) return {};
        throw error;
      });
      return { ...ending, subInvokes: 0 };
    },
  };
}
