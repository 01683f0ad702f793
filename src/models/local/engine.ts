import { availableParallelism } from "node:os";
import type { ModelRequest } from "../../core/model.js";
import { PendingWork } from "../../core/pending.js";
import { JazError, ModelError } from "../../values/errors.js";
import { type SampleRequest, type TokenCompleter, tokenCompleter } from "../tokens/completion.js";
import { LLAMA, type LlamaModel, sharedLlama, withErrorLog } from "./llama.js";
import type { Adapter, LocalOptions } from "./options.js";
import { sampleFrom } from "./sample.js";
import { SequencePool } from "./sequence-pool.js";
import { vocabularyOf } from "./vocabulary.js";
import { fetchWeights, type Weights, weightVersion } from "./weights.js";

interface LocalEngineConfig {
  readonly id: string;
  readonly weights: Weights;
  readonly adapters: readonly Required<Adapter>[];
  readonly options: LocalOptions;
}

interface LocalEngine extends TokenCompleter {
  /** Whether node-llama-cpp has disposed of the model by itself, as it does on `beforeExit`. */
  isDisposed(): boolean;
  close(): Promise<void>;
}

/** A model's full context window could take many times the memory of its weights. */
const DEFAULT_WINDOW = 16_384;

export async function startEngine(config: LocalEngineConfig, signal: AbortSignal): Promise<LocalEngine> {
  const { id, adapters, options } = config;
  const path = await fetchWeights(config.weights, { signal, onProgress: options.onProgress });
  const version = await weightVersion(path, adapters, signal);
  const failure = (what: string, advice: string) => (why: string, cause: unknown) =>
    cause instanceof JazError ? cause : new ModelError(`${id} ${what} (${why}); ${advice}.`, { cause });
  const installFailure = failure(
    "could not be loaded",
    `check that ${LLAMA.name} was installed with its optional packages, and that it supports this platform`,
  );
  const loadFailure = failure(
    "could not be loaded",
    "check that the file is whole, that any adapter is for this model, and that there is memory for contextWindow",
  );
  const runFailure = failure("failed while it ran", "lower contextWindow or parallel, or set gpu to false");

  const llama = await withErrorLog(() => sharedLlama(options.gpu ?? true), installFailure);
  const { parallel = 1, threads = Math.min(llama.cpuMathCores, availableParallelism()), contextWindow } = options;
  // By default the model's layers fill the GPU, leaving no room for the requested context window.
  const gpuLayers = contextWindow && { fitContext: { contextSize: contextWindow * parallel } };

  async function engineOf(model: LlamaModel): Promise<LocalEngine> {
    const context = await model.createContext({
      contextSize: contextWindow ?? { max: Math.min(DEFAULT_WINDOW, model.trainContextSize) },
      sequences: parallel,
      threads,
      lora: { adapters: adapters.map(({ path: filePath, scale }) => ({ filePath, scale })) },
      createSignal: signal,
    });
    const pool = new SequencePool(Array.from({ length: parallel }, () => context.getSequence()));
    const sampling = { model, options, version, batchSize: llama.gpu ? 512 : 64 };
    const sample = (request: SampleRequest) =>
      pool.use(request.invokeSignal, request.signal, (sequence) =>
        withErrorLog(() => sampleFrom(sequence, request, sampling), runFailure),
      );
    const window = Math.min(context.contextSize, contextWindow ?? Infinity);
    const sampler = {
      vocabulary: vocabularyOf(model),
      contextWindow: window,
      defaultTimeoutMs: Infinity,
      defaultOutputTokens: 4_096,
      sample,
    };
    const loaded = tokenCompleter(id, sampler, options);
    // `close` waits for whole calls, because a call still uses the model's tokenizer after sampling has ended.
    const calls = new PendingWork();
    function complete(request: ModelRequest) {
      const reply = loaded.complete(request);
      calls.add(reply);
      return reply;
    }
    async function close(): Promise<void> {
      await calls.settled();
      await pool.idle();
      await model.dispose();
    }
    return { ...loaded, complete, isDisposed: () => llama.disposed, close };
  }

  async function load(): Promise<LocalEngine> {
    const model = await llama.loadModel({ modelPath: path, gpuLayers, loadSignal: signal });
    return engineOf(model).catch(async (error: unknown) => {
      await model.dispose();
      throw error;
    });
  }
  return withErrorLog(load, (why, cause) => (signal.aborted ? signal.reason : loadFailure(why, cause)));
}
