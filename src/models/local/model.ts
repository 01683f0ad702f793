import type { Model } from "../../core/model.js";
import { fullPath } from "../../values/cache-folder.js";
import { checkNumber } from "../../values/options.js";
import { requirePeer } from "../../values/peers.js";
import { checkBoolean, checkOption, isNonBlank } from "../options.js";
import { sharedTask } from "../shared-task.js";
import { checkTokenOptions } from "../tokens/options.js";
import { LLAMA } from "./llama.js";
import type { Adapter, LocalOptions } from "./options.js";
import { parseWeights } from "./weights.js";

export interface LocalModel extends Model {
  /** Downloads and loads the model now, rather than at its first call. */
  load(options?: { signal?: AbortSignal }): Promise<void>;
  /** Frees its memory, once the calls in flight have ended. A later call loads it again. */
  close(): Promise<void>;
}

const FREE = Object.freeze({ input: 0, output: 0 });

/**
 * A model that runs in this process, on llama.cpp.
 *
 * @param name The path of a GGUF file, or a Hugging Face id with an optional `:QUANTISATION`. Default: Qwen3 4B.
 * @example
 * localModel("./coder.gguf", { lora: "./tuned.gguf" });
 */
export function localModel(name?: string, given: LocalOptions = {}): LocalModel {
  const weights = parseWeights(name);
  checkTokenOptions("localModel", given, ["lora", "parallel", "gpu", "threads"]);
  checkNumber("parallel", given.parallel, { min: 1, max: 64, integer: true });
  checkNumber("threads", given.threads, { min: 1, max: 512, integer: true });
  // llama.cpp keeps the total size of all windows in 32 bits, and would silently allocate less on overflow.
  checkNumber("contextWindow", given.contextWindow, { min: 1, max: Math.floor(2 ** 31 / (given.parallel ?? 1)) });
  checkBoolean("gpu", given.gpu);
  const options = { ...given };
  const id = name === undefined ? "local" : `local/${name}`;
  const adapters = resolveAdapters(options.lora);
  const engine = sharedTask(
    async (signal) => {
      // Fail on a missing package before downloading gigabytes of weights.
      requirePeer(LLAMA);
      return (await import("./engine.js")).startEngine({ id, weights, adapters, options }, signal);
    },
    (started) => started.close(),
  );
  function forgetIfDisposed(): void {
    if (engine.value?.isDisposed()) engine.drop().catch(() => {});
  }
  return {
    id,
    price: options.price ?? FREE,
    maxOutputTokens: options.maxOutputTokens,
    get contextWindow() {
      return engine.value?.contextWindow ?? options.contextWindow;
    },
    async complete(request) {
      forgetIfDisposed();
      return (engine.value ?? (await engine.get(request.signal))).complete(request);
    },
    async load({ signal = new AbortController().signal } = {}) {
      forgetIfDisposed();
      await engine.get(signal);
    },
    close: engine.drop,
  };
}

function resolveAdapters(lora: LocalOptions["lora"] = []): Required<Adapter>[] {
  // llama.cpp applies a file only once, however often it is listed, so the scales of duplicates are summed.
  const scales = new Map<string, number>();
  for (const adapter of [lora].flat()) {
    const { path, scale = 1 }: Adapter = typeof adapter === "string" ? { path: adapter } : Object(adapter);
    checkOption("lora", path ?? null, isNonBlank, "a path, or a list of paths or of { path, scale }");
    checkNumber("An adapter's scale", scale, { min: -100, max: 100 });
    scales.set(fullPath(path), (scales.get(fullPath(path)) ?? 0) + scale);
  }
  return [...scales].map(([path, scale]) => ({ path, scale }));
}
