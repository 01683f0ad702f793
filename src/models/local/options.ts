import type { TokenModelOptions } from "../tokens/options.js";

export interface Adapter {
  /** A LoRA adapter in GGUF. */
  readonly path: string;
  /** Default: 1. */
  readonly scale?: number;
}

export interface LocalOptions extends TokenModelOptions {
  /** The path of a LoRA adapter in GGUF, or a list of adapters. */
  lora?: string | readonly (string | Adapter)[];
  /** How many replies are sampled at once. Each takes the memory of a whole context window. Default: 1. */
  parallel?: number;
  /** Default: true, which uses a GPU if there is one. */
  gpu?: boolean;
  /** Default: one for each core. */
  threads?: number;
}
