import type { ReplyTokens } from "../../core/model.js";
import { ContextOverflowError, ModelError, ServerError } from "../../values/errors.js";
import { formatCount } from "../../values/text.js";
import { BrokenReply } from "../failure.js";
import { type SampleRequest, type SampleResult, type TokenCompleter, tokenCompleter } from "./completion.js";
import type { ServedModelOptions } from "./options.js";
import type { InferenceServer } from "./server.js";
import { loadVocabulary } from "./tokenizer-files.js";
import type { Vocabulary } from "./vocabulary.js";

/** One reply as a server reported it, before `validateResult`. */
export interface GenerateResult {
  ids: number[];
  logprobs: number[];
  /** The ids as decoded by the server's tokenizer. */
  text: string;
  finish?: string;
  promptTokens?: number;
  outputTokens?: number;
  cachedTokens?: number;
  weightVersions?: ReplyTokens["weightVersions"];
}

export type Generate = (request: SampleRequest) => Promise<GenerateResult>;

export interface ServedBackend {
  readonly name: string;
  readonly server: InferenceServer;
  readonly generate: Generate;
  readonly options: ServedModelOptions;
  /** The most tokens that the server takes in one request, where that can be less than the model's window. */
  readonly capacity?: (signal: AbortSignal) => Promise<number | undefined>;
}

interface ServedModelList {
  readonly data: readonly { readonly id: string; readonly max_model_len?: number | null }[];
}

async function reportedWindow(served: ServedBackend, signal: AbortSignal): Promise<number | undefined> {
  const { name, server, capacity } = served;
  const { data = [] } = await server.json<ServedModelList>("/v1/models", { signal });
  // An adapter is listed without a context window, so fall back to the other listed models.
  const cards = [...data.filter(({ id }) => id === name), ...data];
  const ofModel = cards.find((card) => card.max_model_len)?.max_model_len;
  const window = Math.min(ofModel ?? Infinity, (await capacity?.(signal)) ?? Infinity);
  return Number.isFinite(window) ? window : undefined;
}

export async function connect(served: ServedBackend, signal: AbortSignal): Promise<TokenCompleter> {
  const { name, server, generate, options } = served;
  const contextWindow = options.contextWindow ?? (await reportedWindow(served, signal));
  const vocabulary = await loadVocabulary(options.tokenizer ?? name, signal, options.onProgress);
  const sample = async (request: SampleRequest) => validateResult(await generate(request), request, server, vocabulary);
  return tokenCompleter(server.id, { vocabulary, contextWindow, defaultOutputTokens: 16_384, sample }, options);
}

/** Training needs exactly the ids that the model read and wrote, so any missing or inconsistent data is an error. */
function validateResult(
  reply: GenerateResult,
  { promptIds }: SampleRequest,
  server: InferenceServer,
  vocabulary: Vocabulary,
): SampleResult {
  const { id } = server;
  const { ids, logprobs, finish, promptTokens = promptIds.length, outputTokens = ids.length } = reply;
  if (finish === undefined) throw server.toError(new BrokenReply());
  if (finish === "abort") throw new ServerError(`${id} aborted the reply, as it does when it is paused; try again.`);
  if (promptTokens < promptIds.length) {
    const cut = `${formatCount(promptIds.length)} tokens to ${formatCount(promptTokens)}`;
    throw new ContextOverflowError(`${id} cut the prompt from ${cut}; set contextWindow to what the server can take.`);
  }
  const complete =
    ids.length === outputTokens && logprobs.length === ids.length && (ids.length > 0 || reply.text === "");
  if (!complete || !ids.every(Number.isInteger) || !logprobs.every(Number.isFinite)) {
    throw new ModelError(`${id} did not give an id and a logprob for each token; check its version and base URL.`);
  }
  const word = /[a-z]{4,}/i.exec(reply.text)?.[0];
  if (word && !vocabulary.decode(ids).includes(word)) {
    throw new ModelError(`${id} reads its ids as other text; set the tokenizer option to that of the served model.`);
  }
  const { cachedTokens = 0, weightVersions } = reply;
  // Any other reason, such as a repetition that was detected, also leaves the reply unfinished.
  return { sampledIds: ids, logprobs, weightVersions, cachedTokens, finish: finish === "stop" ? "stop" : "length" };
}
