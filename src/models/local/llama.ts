import { setImmediate } from "node:timers/promises";
import { messageOf } from "../../values/errors.js";
import { importPeer, type Peer } from "../../values/peers.js";
import { clip, singleSpaced } from "../../values/text.js";

export const LLAMA: Peer = { name: "node-llama-cpp", version: "3.21.1", neededBy: "A local model" };

/** Keyed by whether the instance may use a GPU. */
const instances = new Map<boolean, Promise<Llama>>();
/** One log for each running `withErrorLog`. Each gets every message, since llama.cpp does not name the model. */
const errorLogs = new Set<Set<string>>();

/** Runs `work`. On failure, throws what `explain` returns for the reason, which llama.cpp gives only in its log. */
export async function withErrorLog<T>(
  work: () => Promise<T>,
  explain: (why: string, cause: unknown) => unknown,
): Promise<T> {
  const log = new Set<string>();
  errorLogs.add(log);
  try {
    return await work();
  } catch (cause) {
    // The log comes from another thread, and can arrive after the rejection.
    await setImmediate();
    const why = [...log, messageOf(cause)].slice(0, 2).join("; ");
    throw explain(clip(singleSpaced(why), 400), cause);
  } finally {
    errorLogs.delete(log);
  }
}

/** Models share an instance, because llama.cpp has one logger for the process, which a second instance disconnects. */
export async function sharedLlama(gpu: boolean): Promise<Llama> {
  const known = instances.get(gpu);
  const llama = await known?.catch(() => undefined);
  // An instance disposes of itself on `beforeExit`, but the program may keep running after that event.
  if (llama && !llama.disposed) return llama;
  if (instances.get(gpu) === known) instances.set(gpu, startLlama(gpu));
  return instances.get(gpu) as Promise<Llama>;
}

/** Uses only the binaries that came with the package: nothing is fetched or compiled, and nothing is printed. */
async function startLlama(gpu: boolean): Promise<Llama> {
  const { getLlama } = await importPeer<LlamaModule>(LLAMA);
  // node-llama-cpp tests its binary in a forked process, which cannot start if it inherits `--input-type`.
  const flag = process.execArgv.findIndex((argument) => argument.startsWith("--input-type"));
  if (flag >= 0) process.execArgv.splice(flag, process.execArgv[flag]?.includes("=") ? 1 : 2);
  return getLlama({
    gpu: gpu && "auto",
    build: "never",
    skipDownload: true,
    progressLogs: false,
    logLevel: "error",
    logger: (_level: string, message: string) => {
      for (const log of errorLogs) log.add(message.trim());
    },
    // node-llama-cpp's default cap would override the `threads` option.
    maxThreads: 0,
  });
}

// Types for the part of node-llama-cpp that is used. It is optional, so its own types may be missing at compile time.

interface LlamaModule {
  getLlama(options: object): Promise<Llama>;
}

interface Llama {
  readonly gpu: string | false;
  readonly cpuMathCores: number;
  readonly disposed: boolean;
  loadModel(options: object): Promise<LlamaModel>;
}

export interface LlamaModel {
  readonly trainContextSize: number;
  readonly tokens: {
    readonly bos: number | null;
    readonly bosString: string | null;
    readonly eosString: string | null;
    readonly shouldPrependBosToken: boolean;
  };
  readonly fileInfo: {
    readonly metadata: {
      readonly tokenizer?: {
        readonly chat_template?: string;
        readonly ggml?: { readonly tokens?: readonly string[]; readonly token_type?: readonly number[] };
      };
    };
  };
  tokenize(text: string, specialTokens: boolean): number[];
  detokenize(ids: readonly number[], specialTokens: boolean): string;
  isEogToken(id: number): boolean;
  createContext(options: object): Promise<LlamaContext>;
  dispose(): Promise<void>;
}

interface LlamaContext {
  readonly contextSize: number;
  getSequence(): LlamaSequence;
}

export interface LlamaSequence {
  readonly nextTokenIndex: number;
  adaptStateToTokens(ids: readonly number[], allowShift: boolean): Promise<void>;
  evaluateWithoutGeneratingNewTokens(ids: readonly number[]): Promise<void>;
  evaluateWithMetadata(
    ids: readonly number[],
    metadata: { confidence: true },
    options: object,
  ): AsyncIterable<{ token: number; confidence: number }>;
}
