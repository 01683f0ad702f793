import type { Meter } from "../meter.js";
import type { Episode } from "../suite.js";

/** What every runtime is held to. The model's own settings, such as its temperature, come with the model. */
export interface Limits {
  /** For each invoke, or each message of a conversation. */
  readonly turns: number;
  /** Model calls for a whole task. */
  readonly calls: number;
  /** How deep invokes may nest. Default: `DEFAULT_DEPTH`. */
  readonly depth?: number;
  /** The most tokens in a request, at `CHARS_PER_TOKEN`. */
  readonly window?: number;
  /** A task fails after so many turns in a row that read and reply just as an earlier one did. */
  readonly repeats?: number;
  /** Whether a conversation ends once it cannot pass. */
  readonly failFast?: boolean;
}

export const DEFAULT_DEPTH = 2;
export const TURN_SECONDS = 10;
/** A window is counted in characters, so that it is the same for every model and needs no tokenizer. */
export const CHARS_PER_TOKEN = 4;

/** The most that is shown of an input, and of a turn's output. In a small window neither may take over a quarter. */
export function charLimits({ window = Infinity }: Limits): { maxInputChars: number; maxOutputChars: number } {
  const quarter = Math.floor((window * CHARS_PER_TOKEN) / 4);
  return { maxInputChars: Math.min(50_000, quarter), maxOutputChars: Math.min(20_000, quarter) };
}

export type Stop = "out of turns" | "out of calls" | "stuck" | "context overflow" | "filtered" | "threw" | "hung";

export interface Attempt {
  readonly value?: unknown;
  /** Why there is no value. */
  readonly stop?: Stop;
  readonly error?: string;
  /** How many returned. */
  readonly subInvokes: number;
}

export interface Runtime {
  readonly name: string;
  readonly limits: Limits;
  /** Whatever else could change its results. A saved result is used only while this stays the same. */
  fingerprint(): Promise<unknown>;
  /** Rejects if the server or the harness failed, which says nothing about the agent. */
  attempt(episode: Episode, meter: Meter): Promise<Attempt>;
}
