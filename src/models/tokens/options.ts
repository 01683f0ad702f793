import { UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { checkKeys, checkNumber } from "../../values/options.js";
import type { OnProgress } from "../hub/progress.js";
import { checkModelOptions, checkOption, isNonBlank, type ModelFacts, type ReasoningEffort } from "../options.js";
import type { ServerAccess } from "./server.js";

export type ReasoningTags = readonly [open: string, close: string];

export interface ChatOptions {
  /** Jinja text to use instead of the model's own template. */
  chatTemplate?: string;
  /** Handed to the template, such as `{ enable_thinking: false }`. */
  templateVariables?: Readonly<Record<string, unknown>>;
  /** What the model's reasoning begins and ends with, if that is none of the usual pairs. */
  reasoningTags?: ReasoningTags;
}

/** The options shared by the local, vLLM and SGLang models, which work in token ids. */
export interface TokenModelOptions extends ChatOptions, ModelFacts {
  /** These models read only text. */
  vision?: false;
  temperature?: number;
  topP?: number;
  /** 0 means no limit. */
  topK?: number;
  seed?: number;
  /** Handed to the chat template as `reasoning_effort` and `enable_thinking`. */
  reasoningEffort?: ReasoningEffort;
  /** The longest that one reply may take, queueing included. Default: an hour on a server, no limit locally. */
  timeoutMs?: number;
  /** Receives download progress, in place of the progress bar on standard error. */
  onProgress?: OnProgress;
}

export interface ServedModelOptions extends TokenModelOptions, ServerAccess {
  /** A Hugging Face id, or a folder with the tokenizer's files. Default: the model's name. */
  tokenizer?: string;
  /** More of the server's sampling parameters, by its own names. */
  sampling?: Readonly<Record<string, unknown>>;
}

const COMMON_KEYS = [
  "temperature",
  "topP",
  "seed",
  "maxOutputTokens",
  "contextWindow",
  "price",
  "reasoningEffort",
  "timeoutMs",
] as const;
const TOKEN_KEYS = ["topK", "chatTemplate", "templateVariables", "reasoningTags", "onProgress", "vision"] as const;
const isPair = (value: unknown) => Array.isArray(value) && value.length === 2 && value.every(isNonBlank);

export function checkTokenOptions(owner: string, options: TokenModelOptions, more: readonly string[]): void {
  checkKeys(owner, options, [...COMMON_KEYS, ...TOKEN_KEYS, ...more]);
  checkModelOptions(Object.fromEntries(COMMON_KEYS.map((name) => [name, options[name]])));
  checkNumber("topK", options.topK, { integer: true, max: 2 ** 31 - 1 });
  checkOption("vision", options.vision, (value) => value === false, `false, because ${owner} reads only text`);
  checkOption("chatTemplate", options.chatTemplate, isNonBlank, "the text of a Jinja template");
  checkOption("templateVariables", options.templateVariables, isPlainObject, "an object of named values");
  checkOption("reasoningTags", options.reasoningTags, isPair, 'a pair such as ["<think>", "</think>"]');
  checkOption("onProgress", options.onProgress, (value) => typeof value === "function", "a function");
}

export function checkServedOptions(owner: string, name: string, options: ServedModelOptions, more: string[] = []) {
  if (!isNonBlank(name)) throw new UsageError(`${owner} takes the name of the served model, such as "Qwen/Qwen3-8B".`);
  checkTokenOptions(owner, options, ["baseUrl", "apiKey", "headers", "tokenizer", "sampling", ...more]);
  const { baseUrl, apiKey, headers, tokenizer, sampling } = options;
  checkModelOptions({ baseUrl, apiKey, headers });
  checkOption("tokenizer", tokenizer, isNonBlank, "a Hugging Face id or the path of a folder");
  checkOption("sampling", sampling, isPlainObject, "an object such as { min_p: 0.05 }");
  const taken = ["max_tokens", "max_new_tokens", "n"].find((key) => sampling?.[key] !== undefined);
  if (taken) throw new UsageError(`sampling cannot set ${taken}; a call gives one reply, of at most maxOutputTokens.`);
}

/** A server fills omitted parameters from the model's config, so every one that affects sampling is sent. */
export function samplingParams({ temperature = 1, topP = 1, topK, sampling }: ServedModelOptions): object {
  const penalties = { repetition_penalty: 1, frequency_penalty: 0, presence_penalty: 0 };
  return {
    temperature,
    top_p: topP,
    top_k: topK || -1,
    min_p: 0,
    ...penalties,
    ...sampling,
    skip_special_tokens: false,
  };
}
