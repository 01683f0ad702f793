import { isError } from "../values/realm.js";
import { cutMiddle } from "../values/text.js";
import type { Message } from "./model.js";
import { detached } from "./output.js";
import type { HistoryEntry, SavedVariables } from "./repl.js";

export interface SavedTurn {
  readonly reply: string;
  readonly code: string;
  readonly output: string;
  readonly error?: { readonly name: string; readonly message: string };
}

/** All that an agent has between two turns, as plain JSON. An invoke can start from one, in any process. */
export interface Checkpoint {
  /** How many turns of the invoke came before it. */
  readonly turn: number;
  readonly messages: readonly Message[];
  /** How many of the messages are the opening. */
  readonly opening: number;
  /** `__history__`, with null for a turn that is no longer kept. */
  readonly history: readonly (SavedTurn | null)[];
  /** What the model has yet to be told. */
  readonly notes: readonly string[];
  /** Within an invoke: what hooks have saved, and how often its result has not matched `returns`. */
  readonly hooks?: readonly (readonly [name: string, state: string])[];
  readonly returnFailures?: number;
  /** Absent until some code has run. */
  readonly variables?: SavedVariables & { readonly language: string };
}

export const NO_CHECKPOINT: Checkpoint = { turn: 0, messages: [], opening: 0, history: [], notes: [] };

const MAX_SAVED_CHARS = 50_000;
const NOT_KEPT = "[This turn is no longer kept.]";

/** Agent code can change an entry, so this reads only text and runs no getter. */
function textIn(holder: unknown, key: string): string {
  const value: unknown = Object.getOwnPropertyDescriptor(Object(holder), key)?.value;
  if (typeof value !== "string") return "";
  return value.length > MAX_SAVED_CHARS ? detached(cutMiddle(value, MAX_SAVED_CHARS)) : value;
}

export function saveTurn(entry: HistoryEntry): SavedTurn {
  const error: unknown = Object.getOwnPropertyDescriptor(entry, "error")?.value;
  const saved = { reply: textIn(entry, "reply"), code: textIn(entry, "code"), output: textIn(entry, "output") };
  if (!isError(error)) return saved;
  const name = textIn(error, "name") || textIn(Object.getPrototypeOf(error), "name") || "Error";
  return { ...saved, error: { name, message: textIn(error, "message") } };
}

export function restoreTurn(saved: SavedTurn | null): HistoryEntry {
  if (!saved) return { reply: "", code: "", output: NOT_KEPT, error: undefined };
  const { error } = saved;
  return { ...saved, error: error && Object.assign(new Error(error.message), { name: error.name }) };
}
