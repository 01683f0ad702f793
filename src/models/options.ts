import type { Price } from "../core/model.js";
import { UsageError } from "../values/errors.js";
import { isPlainObject } from "../values/kinds.js";
import { checkKeys, checkNumber } from "../values/options.js";
import { TIMEOUT_KEYS, type TimeoutOptions } from "./timeout.js";

export type ProviderOptions = Readonly<Record<string, Readonly<Record<string, unknown>>>>;

const REASONING_EFFORTS = ["none", "low", "medium", "high", "xhigh"] as const;
export type ReasoningEffort = (typeof REASONING_EFFORTS)[number];

/** Properties of a model that hooks can read before it is called. */
export interface ModelFacts {
  /** US dollars per million tokens. */
  price?: Price;
  /** The most tokens that a request and its reply may hold together. */
  contextWindow?: number;
  /** The longest reply, hidden reasoning included. */
  maxOutputTokens?: number;
  /** `false` refuses images before they are sent. Default: `true`, which leaves that to the provider. */
  vision?: boolean;
}

export interface ModelOptions extends ModelFacts, TimeoutOptions {
  /** Another server, such as `"http://localhost:8080/v1"`. No key from the environment is sent to it. */
  baseUrl?: string;
  /** Default: the provider's usual environment variable. */
  apiKey?: string;
  /** Added to each HTTP request. */
  headers?: Readonly<Record<string, string>>;
  temperature?: number;
  topP?: number;
  seed?: number;
  /** How much the model reasons, in the same words for every provider. Default: the provider's own. */
  reasoningEffort?: ReasoningEffort;
  /** Whether to ask for the reply as a stream. Default: `true`, except for an AI SDK model that hides its server. */
  stream?: boolean;
  /** Whether each reply has the provider's response as its `raw`. Default: `false`. */
  rawResponse?: boolean;
  /** The AI SDK's options by provider, such as `{ openai: { serviceTier: "flex" } }`. */
  providerOptions?: ProviderOptions;
}

const KEYS = [
  "baseUrl",
  "apiKey",
  "headers",
  "temperature",
  "topP",
  "seed",
  "maxOutputTokens",
  "providerOptions",
  "price",
  "contextWindow",
  "vision",
  "reasoningEffort",
  "stream",
  "rawResponse",
  ...TIMEOUT_KEYS,
] satisfies (keyof ModelOptions)[];

const isString = (value: unknown) => typeof value === "string";
const isRecordOf = (record: unknown, test: (value: unknown) => boolean) =>
  record === undefined || (isPlainObject(record) && Object.values(record).every(test));
export const isNonBlank = (value: unknown): value is string => typeof value === "string" && value.trim() !== "";

/** Throws if an option is set and is not valid. */
export function checkOption(name: string, value: unknown, test: (value: unknown) => boolean, expected: string): void {
  if (value !== undefined && !test(value)) throw new UsageError(`${name} must be ${expected}.`);
}

export const checkBoolean = (name: string, value: unknown): void =>
  checkOption(name, value, (given) => typeof given === "boolean", "true or false");

const FINITE = { max: Number.MAX_SAFE_INTEGER };

export function checkFacts({ price, contextWindow, maxOutputTokens, vision }: ModelFacts): void {
  checkBoolean("vision", vision);
  checkNumber("contextWindow", contextWindow, { min: 1, integer: true });
  checkNumber("maxOutputTokens", maxOutputTokens, { min: 1, integer: true, ...FINITE });
  if (price === undefined) return;
  checkKeys("price", price, ["input", "output", "cacheRead", "cacheWrite"]);
  // `checkNumber` accepts undefined, so a missing required rate is replaced by null.
  const rates = { ...price, input: price.input ?? null, output: price.output ?? null };
  for (const [name, rate] of Object.entries(rates)) checkNumber(`price.${name}`, rate, FINITE);
}

export function checkModelOptions(options: ModelOptions): void {
  checkKeys("model", options, KEYS);
  checkFacts(options);
  for (const name of TIMEOUT_KEYS) checkNumber(name, options[name], { min: 1 });
  if (options.reasoningEffort !== undefined && !REASONING_EFFORTS.includes(options.reasoningEffort)) {
    throw new UsageError(`reasoningEffort must be one of: ${REASONING_EFFORTS.join(", ")}.`);
  }
  for (const name of ["stream", "rawResponse"] as const) checkBoolean(name, options[name]);
  checkNumber("temperature", options.temperature, { max: 100 });
  checkNumber("topP", options.topP, { max: 1 });
  checkNumber("seed", options.seed, { integer: true, max: Number.MAX_SAFE_INTEGER });
  for (const name of ["baseUrl", "apiKey"] as const) checkOption(name, options[name], isString, "a string");
  if (!isRecordOf(options.headers, isString)) throw new UsageError('headers must look like { "x-team": "billing" }.');
  if (!isRecordOf(options.providerOptions, isPlainObject)) {
    throw new UsageError('providerOptions must be grouped by provider, as in { openai: { reasoningEffort: "low" } }.');
  }
}
