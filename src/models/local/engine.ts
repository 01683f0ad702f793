import { availableParallelism } from "node:os";
import type { ModelRequest } from "../../core/model.js";
import { PendingWork } from "../../core/pending.js";
import { JazError, ModelError } from "../../values/errors.js";
import { type Completer, completer, type SampleRequest } from "../tokens/completion.js";
import { weightVersion } from "./files.js";
import { LLAMA, type LlamaModel, sharedLlama, withErrorLog } from "./llama.js";
import type { Adapter, LocalOptions } from "./model.js";
import { sampleFrom } from "./sample.js";
import { Slots } from "./slots.js";
import { vocabularyOf } from "./vocabulary.js";
import { fetchWeights, type Weights } from "./weights.js";

interface Plan {
  readonly id: string;
  readonly weights: Weights;
  readonly adapters: readonly Required<Adapter>[];
  readonly options: LocalOptions;
}

export interface Engine extends Completer {
  /** Whether node-llama-cpp has freed it without being asked. */
  isDisposed(): boolean;
  close(): Promise<void>;
}

/** A model's whole window would take many times the memory of its weights. */
const DEFAULT_WINDOW = 16_384;

export async function startEngine(plan: Plan, signal: AbortSignal): Promise<Engine> {
  const { id, adapters, options } = plan;
  const path = await fetchWeights(plan.weights, { signal, onProgress: options.onProgress });
  const version = await weightVersion(path, adapters, signal);
  const failure = (what: string, advice: string) => (why: string, cause: unknown) =>
    cause instanceof JazError ? cause : new ModelError(`${id} ${what} (${why}); ${advice}.`, { cause });
  const notInstalled = failure(
    "could not be loaded",
    `check that ${LLAMA.name} was installed with its optional packages, and that it supports this platform`,
  );
  const notLoaded = failure(
    "could not be loaded",
    "check that the file is whole, that any adapter is for this model, and that there is memory for contextWindow",
  );
  const notRun = failure("failed while it ran", "lower contextWindow or parallel, or set gpu to false");

  const llama = await withErrorLog(() => sharedLlama(options.gpu ?? true), notInstalled);
  const { parallel = 1, threads = Math.min(llama.cpuMathCores, availableParallelism()), contextWindow } = options;
  // Left alone, layers fill the GPU with no regard for the window that is asked for, which then does not fit.
  const gpuLayers = contextWindow && { fitContext: { contextSize: contextWindow * parallel } };

  async function engineOf(model: LlamaModel): Promise<Engine> {
    const context = await model.createContext({
      contextSize: contextWindow ?? { max: Math.min(DEFAULT_WINDOW, model.trainContextSize) },
      sequences: parallel,
      threads,
      lora: { adapters: adapters.map(({ path: filePath, scale }) => ({ filePath, scale })) },
      createSignal: signal,
    });
    const slots = new Slots(Array.from({ length: parallel }, () => context.getSequence()));
    const setting = { model, options, version, batchSize: llama.gpu ? 512 : 64 };
    const sample = (request: SampleRequest) =>
      slots.use(request.invokeSignal, request.signal, (sequence) =>
        withErrorLog(() => sampleFrom(sequence, request, setting), notRun),
      );
    const window = Math.min(context.contextSize, contextWindow ?? Infinity);
    const sampler = {
      vocabulary: vocabularyOf(model),
      contextWindow: window,
      defaultTimeoutMs: Infinity,
      usualOutputTokens: 4_096,
      sample,
    };
    const loaded = completer(id, sampler, options);
    // A call still needs the vocabulary after its sampling has ended.
    const calls = new PendingWork();
    function complete(request: ModelRequest) {
      const reply = loaded.complete(request);
      calls.add(reply);
      return reply;
    }
    async function close(): Promise<void> {
      await calls.settled();
      await slots.idle();
      await model.dispose();
    }
    return { ...loaded, complete, isDisposed: () => llama.disposed, close };
  }

  async function load(): Promise<Engine> {
    const model = await llama.loadModel({ modelPath: path, gpuLayers, loadSignal: signal });
    return engineOf(model).catch(async (error: unknown) => {
      await model.dispose();
      throw error;
    });
  }
  return withErrorLog(load, (why, cause) => (signal.aborted ? signal.reason : notLoaded(why, cause)));
}
