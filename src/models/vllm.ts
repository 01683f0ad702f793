import type { Model, ReplyTokens } from "../core/model.js";
import { checkServedOptions, type ServedModelOptions, samplingParams } from "./tokens/options.js";
import { servedModel } from "./tokens/served-model.js";
import type { Generate, GenerateResult } from "./tokens/served-sampler.js";
import { InferenceServer } from "./tokens/server.js";

export type VllmOptions = ServedModelOptions;

interface VllmChunk {
  readonly choices?: readonly {
    readonly text?: string;
    readonly token_ids?: number[] | null;
    readonly logprobs?: { readonly token_logprobs: number[] } | null;
    readonly finish_reason?: string | null;
    readonly weight_versions?: ReplyTokens["weightVersions"] | null;
  }[];
  readonly usage?: {
    readonly prompt_tokens: number;
    readonly completion_tokens: number;
    readonly prompt_tokens_details?: { readonly cached_tokens?: number } | null;
  } | null;
}

/**
 * A model on a vLLM server, which is sent token ids and gives them back.
 *
 * @example
 * vllmModel("Qwen/Qwen3-8B", { baseUrl: "http://gpu:8000" });
 */
export function vllmModel(name: string, given: VllmOptions = {}): Model {
  checkServedOptions("vllmModel", name, given);
  const options = { ...given };
  const server = new InferenceServer(`vllm/${name}`, "http://127.0.0.1:8000", options);

  const generate: Generate = async ({ promptIds, maxTokens, signal, onIds }) => {
    const body = {
      seed: options.seed,
      // Some vLLM builds refuse this field, so it comes before `sampling`, which can override it.
      return_weight_versions: true,
      ...samplingParams(options),
      model: name,
      prompt: promptIds,
      max_tokens: maxTokens,
      // 0 returns the logprob of the sampled token only, with no alternatives.
      logprobs: 0,
      return_token_ids: true,
      stream: true,
      stream_options: { include_usage: true },
    };
    const reply: GenerateResult = { ids: [], logprobs: [], text: "" };
    await server.readEach<VllmChunk>("/v1/completions", { body, signal }, ({ choices: [choice] = [], usage }) => {
      for (const id of choice?.token_ids ?? []) reply.ids.push(id);
      for (const logprob of choice?.logprobs?.token_logprobs ?? []) reply.logprobs.push(logprob);
      reply.text += choice?.text ?? "";
      reply.finish ??= choice?.finish_reason ?? undefined;
      reply.weightVersions ??= choice?.weight_versions ?? undefined;
      if (choice?.token_ids) onIds?.(choice.token_ids);
      if (!usage) return;
      reply.promptTokens = usage.prompt_tokens;
      reply.outputTokens = usage.completion_tokens;
      reply.cachedTokens = usage.prompt_tokens_details?.cached_tokens;
    });
    return reply;
  };
  return servedModel({ name, server, generate, options });
}
