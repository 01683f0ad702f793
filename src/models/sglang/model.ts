import type { Model, ReplyTokens } from "../../core/model.js";
import { ConnectionError, ModelError } from "../../values/errors.js";
import { BrokenReply } from "../failure.js";
import { checkOption, isNonBlank } from "../options.js";
import { checkServedOptions, type ServedModelOptions, samplingParams } from "../tokens/options.js";
import { servedModel } from "../tokens/served-model.js";
import type { Generate, GenerateResult } from "../tokens/served-sampler.js";
import { InferenceServer } from "../tokens/server.js";
import { type SglangControls, sglangControls } from "./controls.js";

export interface SglangOptions extends ServedModelOptions {
  /** The name of an adapter that the server has loaded. */
  lora?: string;
  /** The server's `--admin-api-key`, which is sent only with the calls that control it. Default: `apiKey`. */
  adminApiKey?: string;
}

export interface SglangModel extends Model, SglangControls {}

const DEFAULT_URL = "http://127.0.0.1:30000";
/** SGLang's `max_req_input_len` is this many tokens less than its limit for prompt and reply together. */
const PROMPT_MARGIN = 6;

interface SglangChunk {
  readonly text?: string | null;
  readonly meta_info?: {
    readonly prompt_tokens?: number;
    readonly completion_tokens?: number;
    readonly cached_tokens?: number;
    readonly finish_reason?: { readonly type: string; readonly message?: string; readonly status_code?: number } | null;
    readonly output_token_logprobs?: readonly (readonly [logprob: number, id: number, text: unknown])[];
    readonly weight_version?: string;
    readonly weight_versions?: ReplyTokens["weightVersions"];
  };
}

/**
 * A model on an SGLang server, which is sent token ids and gives them back, with the calls that a trainer needs.
 *
 * @example
 * const policy = sglangModel("Qwen/Qwen3-8B", { baseUrl: "http://gpu:30000", adminApiKey });
 * await policy.updateWeightsFromDisk({ model_path: "/checkpoints/7", weight_version: "7" });
 */
export function sglangModel(name: string, given: SglangOptions = {}): SglangModel {
  checkServedOptions("sglangModel", name, given, ["lora", "adminApiKey"]);
  checkOption("lora", given.lora, isNonBlank, "the name of an adapter");
  checkOption("adminApiKey", given.adminApiKey, isNonBlank, "the key that the server was started with");
  const options = { ...given };
  const server = new InferenceServer(`sglang/${name}`, DEFAULT_URL, options);
  const capacity = (signal: AbortSignal) => capacityOf(server, signal);
  const model = servedModel({ name, server, generate: generator(server, options), options, capacity });
  return Object.assign(model, sglangControls(server, adminServer(server.id, options)));
}

function adminServer(id: string, { baseUrl, apiKey, headers, adminApiKey }: SglangOptions): InferenceServer {
  return new InferenceServer(id, DEFAULT_URL, {
    baseUrl,
    apiKey,
    // Last, so that it also replaces a key among the headers.
    headers: { ...headers, ...(adminApiKey && { authorization: `Bearer ${adminApiKey.trim()}` }) },
    keyAdvice: "start the server with --admin-api-key, and pass that key as adminApiKey",
  });
}

/** The most tokens, prompt and longest reply together, that fit the KV cache. It can be below the model's window. */
async function capacityOf(server: InferenceServer, signal: AbortSignal): Promise<number | undefined> {
  try {
    const { max_req_input_len: longest } = await server.json<{ max_req_input_len: number }>("/server_info", { signal });
    return typeof longest === "number" ? longest + PROMPT_MARGIN : undefined;
  } catch (error) {
    // A router or a proxy in front of the server need not offer it.
    if (error instanceof ModelError && !(error instanceof ConnectionError)) return undefined;
    throw error;
  }
}

function generator(server: InferenceServer, options: SglangOptions): Generate {
  return async ({ promptIds, maxTokens, signal, onIds }) => {
    const body = {
      input_ids: promptIds,
      sampling_params: {
        sampling_seed: options.seed,
        ...samplingParams(options),
        max_new_tokens: maxTokens,
        no_stop_trim: true,
      },
      return_logprob: true,
      logprob_start_len: -1,
      lora_path: options.lora,
      stream: onIds !== undefined,
    };
    const reply: GenerateResult = { ids: [], logprobs: [], text: "" };
    await server.readEach<SglangChunk>("/generate", { body, signal }, ({ text, meta_info: meta = {} }) => {
      const { output_token_logprobs: entries = [], completion_tokens: total = entries.length, finish_reason } = meta;
      // An abort with a status code is a refusal. Unlike an abort caused by a pause, it may happen again on a retry.
      if (finish_reason?.status_code) {
        throw new BrokenReply({ cause: { message: finish_reason.message, code: finish_reason.status_code } });
      }
      // Depending on a server setting, an event holds either all tokens so far or only the new ones. The cumulative
      // list can grow while its event waits to be sent, and is then longer than `completion_tokens`.
      const earlier = Math.max(0, total - entries.length);
      const added = entries.slice(Math.max(0, reply.ids.length - earlier));
      for (const [logprob, id] of added) {
        reply.ids.push(id);
        reply.logprobs.push(logprob);
      }
      onIds?.(added.map(([, id]) => id));
      reply.text = (earlier > 0 ? reply.text : "") + (text ?? "");
      reply.finish = finish_reason?.type;
      reply.promptTokens = meta.prompt_tokens;
      reply.outputTokens = total;
      reply.cachedTokens = meta.cached_tokens;
      const { weight_version: version, weight_versions: spans } = meta;
      reply.weightVersions = spans ?? (typeof version === "string" ? [{ version, start: 0, end: total }] : undefined);
    });
    return reply;
  };
}
