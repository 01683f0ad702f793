import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3StreamPart,
  LanguageModelV3StreamResult,
} from "@ai-sdk/provider";
import type { AiSdkModel } from "../core/model.js";
import { ContextOverflowError } from "../values/errors.js";
import { formatCount } from "../values/text.js";
import { BrokenReply } from "./failure.js";
import { httpFetch } from "./http.js";
import type { ConnectContext, ProviderConnection } from "./provider.js";

// An AI SDK model for Ollama's native API. Its Chat Completions API silently drops the oldest messages that do not fit,
// which hold the task. Only the native API can refuse such a request, or take a context window size.

type SdkCall = LanguageModelV3CallOptions;

interface OllamaChunk {
  readonly error?: string;
  readonly message?: { readonly content?: string; readonly thinking?: string };
  readonly done?: boolean;
  readonly done_reason?: string;
  readonly prompt_eval_count?: number;
  readonly eval_count?: number;
}

interface LoadedModels {
  readonly models?: readonly { readonly name?: string; readonly context_length?: number }[];
}

/** Ollama's window on a machine with less than 24 GB of video memory. */
const DEFAULT_WINDOW = 4_096;
/** Lower than the real ratio for code and tables, so that token counts are overestimated. */
const BYTES_PER_TOKEN = 2;
const IGNORES_TRUNCATE = /^0\.([1-9]|1[0-2])\./;

/** `chatCompletions` creates the fallback model, for a proxy that offers only that API. */
export function ollamaModel(
  name: string,
  { baseURL, apiKey }: ProviderConnection,
  { contextWindow, reported }: ConnectContext,
  chatCompletions: () => Promise<AiSdkModel>,
): AiSdkModel {
  const api = `${baseURL.replace(/\/(v1|api)$/, "")}/api`;
  let fallback: LanguageModelV3 | undefined;
  let version: string | undefined;
  let warned = false;

  function send(path: string, { headers, abortSignal: signal }: SdkCall, body?: object): Promise<Response> {
    const all = {
      "content-type": "application/json",
      ...(apiKey && { authorization: `Bearer ${apiKey}` }),
      ...headers,
    };
    const post = body && { method: "POST", body: JSON.stringify(body) };
    return httpFetch(`${api}/${path}`, { ...post, headers: all, signal, redirect: "manual", timeouts: false });
  }
  const getJson = async <T>(path: string, call: SdkCall): Promise<Partial<T>> =>
    Object(await (await send(path, call)).json().catch(() => ({})));

  /** Estimates the prompt's size here, for a server that would truncate the prompt instead of refusing it. */
  function checkPromptFits({ prompt }: SdkCall): void {
    const warning = `The server of ollama/${name} is older than 0.13 or has no /api/chat, so it may drop messages`;
    if (!warned) process.emitWarning(`${warning} that do not fit. Their size is estimated instead.`);
    warned = true;
    reported.contextWindow ??= DEFAULT_WINDOW;
    const window = contextWindow ?? reported.contextWindow;
    const bytes = toOllamaMessages(prompt).reduce((sum, { content }) => sum + Buffer.byteLength(content), 0);
    if (bytes <= window * BYTES_PER_TOKEN) return;
    throw new ContextOverflowError(
      `${warning} beyond ${formatCount(window)} tokens; upgrade Ollama, or give the model the contextWindow that it has there.`,
    );
  }

  async function doStream(call: SdkCall): Promise<LanguageModelV3StreamResult> {
    version ??= (await getJson<{ version: string }>("version", call)).version ?? "";
    if (fallback || IGNORES_TRUNCATE.test(version)) checkPromptFits(call);
    if (fallback) return fallback.doStream(call);
    const response = await send("chat", call, requestBody(name, call, contextWindow));
    const headers = Object.fromEntries(response.headers);
    // By now the model is loaded, with the window that the server chose.
    const { models = [] } = await getJson<LoadedModels>("ps", call);
    const loaded = models.find((model) => model.name === name || model.name === `${name}:latest`);
    reported.contextWindow = loaded?.context_length ?? reported.contextWindow;
    if (response.ok && response.body && !headers["content-type"]?.includes("html")) {
      return { stream: ReadableStream.from(toStreamParts(linesOf(response.body), call)), response: { headers } };
    }
    const responseBody = await response.text();
    if (![401, 403, 404, 405].includes(response.status) || /model/.test(responseBody)) {
      const details = { statusCode: response.status, responseHeaders: headers, responseBody };
      throw Object.assign(new Error(response.statusText), details);
    }
    fallback = (await chatCompletions()) as LanguageModelV3;
    return doStream(call).catch((error: unknown) => {
      // The same status from the fallback means that the key was wrong, not that the native API is missing.
      if (Object(error).statusCode === response.status) fallback = undefined;
      throw error;
    });
  }

  async function doGenerate(call: SdkCall) {
    if (fallback) {
      checkPromptFits(call);
      return fallback.doGenerate(call);
    }
    const content = [];
    for await (const part of (await doStream(call)).stream) {
      if (part.type === "error") throw new BrokenReply({ cause: part.error });
      if (part.type === "text-delta") content.push({ type: "text", text: part.delta });
      if (part.type === "finish") return { ...part, content };
    }
    throw new BrokenReply();
  }
  return { specificationVersion: "v3", provider: "ollama", modelId: name, doStream, doGenerate };
}

function toOllamaMessages(prompt: SdkCall["prompt"]) {
  return prompt.map(({ role, content }) => {
    if (typeof content === "string") return { role, content };
    const images = content.flatMap((part) => (part.type === "file" ? [part.data] : []));
    const text = content.map((part) => (part.type === "text" ? part.text : "")).join("");
    return { role, content: text, ...(images.length > 0 && { images }) };
  });
}

function requestBody(model: string, call: SdkCall, contextWindow: number | undefined): object {
  const { prompt, temperature, topP, seed, maxOutputTokens, providerOptions } = call;
  const { reasoningEffort, reasoning_effort, think, keep_alive, format, options, ...others } =
    providerOptions?.ollama ?? {};
  const effort = (reasoningEffort ?? reasoning_effort) as string | undefined;
  const sampling = { temperature, top_p: topP, seed, num_ctx: contextWindow, ...others, ...(options as object) };
  return {
    model,
    messages: toOllamaMessages(prompt),
    truncate: false,
    shift: false,
    think: think ?? (effort === "none" ? false : effort?.replace("xhigh", "high")),
    keep_alive,
    format,
    options: { ...sampling, ...(maxOutputTokens && { num_predict: maxOutputTokens }) },
  };
}

async function* linesOf(body: ReadableStream<Uint8Array>): AsyncGenerator<string> {
  let rest = "";
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    const lines = text.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    yield* lines;
  }
  yield rest;
}

async function* toStreamParts(lines: AsyncIterable<string>, call: SdkCall): AsyncGenerator<LanguageModelV3StreamPart> {
  for await (const line of lines) {
    const chunk = parseLine(line);
    const { error, message, done, done_reason: raw = "stop", prompt_eval_count: input, eval_count: output } = chunk;
    if (call.includeRawChunks) yield { type: "raw", rawValue: chunk };
    if (error) yield { type: "error", error };
    if (message?.thinking) yield { type: "reasoning-delta", id: "0", delta: message.thinking };
    if (message?.content) yield { type: "text-delta", id: "1", delta: message.content };
    if (!done) continue;
    const usage = { inputTokens: { total: input }, outputTokens: { total: output } };
    yield { type: "finish", finishReason: { unified: "other", raw }, usage } as LanguageModelV3StreamPart;
  }
}

function parseLine(line: string): OllamaChunk {
  try {
    return Object(JSON.parse(line.trim() || "{}"));
  } catch {
    throw new BrokenReply();
  }
}
