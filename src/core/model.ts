import { ModelError } from "../values/errors.js";
import type { Image } from "../values/image.js";

export interface Message {
  readonly role: "system" | "user" | "assistant";
  readonly content: string;
  /** Pictures that go with a user message. Only a model with `vision` is sent any. */
  readonly images?: readonly Image[];
}

export interface ModelRequest {
  readonly messages: readonly Message[];
  readonly signal: AbortSignal;
  readonly invokeId: string;
  readonly depth: number;
  readonly turn: number;
  /** A ceiling set by a hook. Use the lower of this and the model's own. */
  readonly maxOutputTokens?: number;
  /** Set when a hook wants the reply's `tokens`, for a model that gives them only on request. */
  readonly wantsTokens?: boolean;
  /** Present when a hook wants the reply streamed: call it with each piece of the reply. */
  readonly onText?: (delta: string) => void;
}

export interface Usage {
  /** Includes `cachedTokens` and `cacheWriteTokens`. */
  readonly inputTokens: number;
  /** Includes hidden reasoning. */
  readonly outputTokens: number;
  readonly cachedTokens?: number;
  readonly cacheWriteTokens?: number;
  /** The part of `outputTokens` that was reasoning, where the provider counts it apart. */
  readonly reasoningTokens?: number;
}

/** What a model read and wrote, as a trainer needs it. */
export interface ReplyTokens {
  /** The whole prompt. */
  readonly promptIds: readonly number[];
  /** Includes hidden reasoning, and the token that ended the reply. */
  readonly sampledIds: readonly number[];
  /** One for each sampled id, or empty if the model gave none. */
  readonly logprobs: readonly number[];
  /** Which weights sampled the ids from `start` up to `end`. */
  readonly weightVersions?: readonly { readonly version: string; readonly start: number; readonly end: number }[];
}

export interface ModelReply {
  readonly text: string;
  readonly finish?: "stop" | "length" | "filter";
  readonly usage?: Usage;
  /** When absent, the runtime multiplies `usage` by the model's `price`. An unknown cost is never 0. */
  readonly costUsd?: number;
  /** From a model that works in token ids. */
  readonly tokens?: ReplyTokens;
  /** The provider's id for the request, which its support asks for. */
  readonly requestId?: string;
  /** From a model made with `rawResponse`. The body of a stream is the list of its events. It is never recorded. */
  readonly raw?: { readonly headers: Readonly<Record<string, string>>; readonly body: unknown };
  /** Set by a journal on a reply from an earlier release: the version of the rules by which that release read it. */
  readonly rules?: number;
  /** Set by a hook that supplies a saved program in place of a model's reply. */
  readonly program?: {
    readonly id: string;
    /** The program is only being compared with a model's answer, and no caller gets its result. */
    readonly isTrial?: true;
    /** What that hook needs to treat the program in the same way when a journal supplies this reply again. */
    readonly state?: string;
  };
}

/** The tokens that a model call used, and its cost. */
export type CallCharge = Pick<ModelReply, "usage" | "costUsd">;

/** What a failed call was charged, if its provider said. A `usage` that is not enumerable is a whole invoke's. */
export const chargeOf = (error: Error | undefined): CallCharge | undefined =>
  error instanceof ModelError && Object.keys(error).includes("usage") && error.usage ? error : undefined;

/** US dollars per million tokens. */
export interface Price {
  readonly input: number;
  readonly output: number;
  readonly cacheRead?: number;
  readonly cacheWrite?: number;
}

export interface Model {
  readonly id: string;
  readonly contextWindow?: number;
  /** The most tokens of input that the provider takes, where that is less than the window. */
  readonly inputLimit?: number;
  /** The longest reply that the provider allows. A budget reserves up to this. */
  readonly outputLimit?: number;
  /** Whether a reply can be longer than `maxOutputTokens`, so that a budget has to reserve `outputLimit`. */
  readonly exceedsCeiling?: boolean;
  readonly price?: Price;
  /** Whether it reads the `images` of messages. */
  readonly vision?: boolean;
  /** The longest reply that this model is set to give, if it is set. */
  readonly maxOutputTokens?: number;
  /** Makes one attempt. The runtime retries, going by the class of the `ModelError`. */
  complete(request: ModelRequest): Promise<ModelReply>;
}

/** A language model from any provider of AI SDK 5, 6 or 7. */
export interface AiSdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

/** `"provider/name"`, an AI SDK language model, or a `Model`. */
export type ModelChoice = string | AiSdkModel | Model;

/** The most tokens that a request can hold, or Infinity if that is unknown. */
export const inputWindowOf = ({ contextWindow, inputLimit }: Pick<Model, "contextWindow" | "inputLimit">): number =>
  Math.min(contextWindow || Infinity, inputLimit || Infinity);

export function costOf(usage: Usage | undefined, price: Price | undefined): number | undefined {
  if (!usage || !price) return undefined;
  const { inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 } = usage;
  const millionths =
    Math.max(0, inputTokens - cachedTokens - cacheWriteTokens) * price.input +
    cachedTokens * (price.cacheRead ?? price.input) +
    cacheWriteTokens * (price.cacheWrite ?? price.input) +
    outputTokens * price.output;
  return millionths / 1e6;
}
