import { randomInt } from "node:crypto";
import type { SampleRequest, SampleResult } from "../tokens/completion.js";
import type { LlamaModel, LlamaSequence } from "./llama.js";
import type { LocalOptions } from "./options.js";

interface SamplingContext {
  readonly model: LlamaModel;
  readonly options: LocalOptions;
  readonly version: string;
  /** How many prompt tokens are evaluated between two checks of the abort signal. */
  readonly batchSize: number;
}

/** llama.cpp takes the highest seed to mean a random one. */
const SEED_COUNT = 2 ** 32 - 1;
/** The least probability that a 32-bit float holds. JSON has no infinity for the logarithm of 0. */
const MIN_PROBABILITY = 2 ** -149;

/** Defaults suit a small coding model. If any of temperature, topP and topK is set, the others become neutral. */
function samplingOptions({ temperature, topP, topK, seed }: LocalOptions, promptLength: number): object {
  const unset = temperature === undefined && topP === undefined && topK === undefined;
  return {
    temperature: temperature ?? (unset ? 0.7 : 1),
    topP: topP ?? (unset ? 0.8 : 1),
    topK: topK ?? (unset ? 20 : 0),
    minP: 0,
    // The default seed is the time in seconds, which would make samples that start together identical. A user's seed is
    // mixed with the prompt's length, or every turn would draw the same random numbers.
    seed: seed === undefined ? randomInt(SEED_COUNT) : ((seed % SEED_COUNT) * 1_000_003 + promptLength) % SEED_COUNT,
    yieldEogToken: true,
  };
}

export async function sampleFrom(
  sequence: LlamaSequence,
  request: SampleRequest,
  context: SamplingContext,
): Promise<SampleResult> {
  const { promptIds, maxTokens, signal, onIds } = request;
  const { model, options, version, batchSize } = context;
  // Reuse the cached prefix. The last id is always evaluated again, to get the next token's probabilities.
  await sequence.adaptStateToTokens(promptIds.slice(0, -1), false);
  const cachedTokens = sequence.nextTokenIndex;
  let unread = promptIds.slice(cachedTokens);
  for (; unread.length > batchSize; unread = unread.slice(batchSize)) {
    signal.throwIfAborted();
    await sequence.evaluateWithoutGeneratingNewTokens(unread.slice(0, batchSize));
  }
  signal.throwIfAborted();

  const [sampledIds, logprobs]: [number[], number[]] = [[], []];
  let finish: SampleResult["finish"] = "length";
  for await (const { token, confidence } of sequence.evaluateWithMetadata(
    unread,
    { confidence: true },
    samplingOptions(options, promptIds.length),
  )) {
    signal.throwIfAborted();
    sampledIds.push(token);
    logprobs.push(Math.log(Math.max(confidence, MIN_PROBABILITY)));
    onIds?.([token]);
    if (model.isEogToken(token)) finish = "stop";
    if (finish === "stop" || sampledIds.length >= maxTokens) break;
  }
  return {
    sampledIds,
    logprobs,
    finish,
    cachedTokens,
    weightVersions: [{ version, start: 0, end: sampledIds.length }],
  };
}
