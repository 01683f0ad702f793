import { randomInt } from "node:crypto";
import type { Sampled, SampleRequest } from "../tokens/completion.js";
import type { LlamaModel, LlamaSequence } from "./llama.js";
import type { LocalOptions } from "./model.js";

export interface Setting {
  readonly model: LlamaModel;
  readonly options: LocalOptions;
  readonly version: string;
  /** How much of a prompt is read between two looks at the signal. */
  readonly batchSize: number;
}

/** llama.cpp takes the highest seed to mean a random one. */
const SEEDS = 2 ** 32 - 1;
/** The least probability that a 32-bit float holds. JSON has no infinity for the logarithm of 0. */
const MIN_PROBABILITY = 2 ** -149;

/** With none of the three set, they suit a small model that writes code. Once one is, the others change nothing. */
function samplers({ temperature, topP, topK, seed }: LocalOptions, promptLength: number): object {
  const unset = temperature === undefined && topP === undefined && topK === undefined;
  return {
    temperature: temperature ?? (unset ? 0.7 : 1),
    topP: topP ?? (unset ? 0.8 : 1),
    topK: topK ?? (unset ? 20 : 0),
    minP: 0,
    // Left alone, the seed is the time in seconds, and samples that start together are all the same.
    // A given one moves with the prompt, or every turn would draw the same random numbers.
    seed: seed === undefined ? randomInt(SEEDS) : ((seed % SEEDS) * 1_000_003 + promptLength) % SEEDS,
    yieldEogToken: true,
  };
}

export async function sampleFrom(sequence: LlamaSequence, request: SampleRequest, setting: Setting): Promise<Sampled> {
  const { promptIds, maxTokens, signal, onIds } = request;
  const { model, options, version, batchSize } = setting;
  // The last id is always read again, to get the probabilities that follow it.
  await sequence.adaptStateToTokens(promptIds.slice(0, -1), false);
  const cachedTokens = sequence.nextTokenIndex;
  let unread = promptIds.slice(cachedTokens);
  for (; unread.length > batchSize; unread = unread.slice(batchSize)) {
    signal.throwIfAborted();
    await sequence.evaluateWithoutGeneratingNewTokens(unread.slice(0, batchSize));
  }
  signal.throwIfAborted();

  const [sampledIds, logprobs]: [number[], number[]] = [[], []];
  let finish: Sampled["finish"] = "length";
  for await (const { token, confidence } of sequence.evaluateWithMetadata(
    unread,
    { confidence: true },
    samplers(options, promptIds.length),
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
