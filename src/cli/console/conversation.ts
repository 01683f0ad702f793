import { withBuiltInDescription } from "../../values/built-in.js";
import { describe } from "../../values/describe.js";
import { inspectShort } from "../../values/inspect-short.js";
import { clip } from "../../values/text.js";
import { errorSentence } from "../report.js";
import { withoutKeys } from "../setup/keys.js";

interface Exchange {
  /** As it was typed. */
  readonly prompt: string;
  readonly inputs: Readonly<Record<string, unknown>>;
  readonly target: string | undefined;
  readonly result?: unknown;
  readonly error?: unknown;
}

const KEPT = 200;
const VALUE_CHARS = 500;
const TRANSCRIPT_CHARS = 6_000;

/** The latest entries that fit, oldest first. */
export function latest<T>(entries: readonly T[], chars: number, show: (entry: T, index: number) => string): string {
  const shown: string[] = [];
  let left = chars;
  for (let at = entries.length - 1; at >= 0; at--) {
    const text = withoutKeys(show(entries[at] as T, at));
    left -= text.length;
    if (left < 0 && shown.length > 0) return [`(${at + 1} earlier ones are not shown)`, ...shown].join("\n");
    shown.unshift(text);
  }
  return shown.join("\n");
}

/** The prompts so far, with their live inputs and results. */
export class Conversation {
  /** Frozen, since agent code is handed it. */
  entries: readonly Exchange[] = Object.freeze([]);

  add(exchange: Exchange): void {
    const entry = Object.freeze({ ...exchange, inputs: Object.freeze({ ...exchange.inputs }) });
    this.entries = Object.freeze([...this.entries.slice(1 - KEPT), entry]);
  }

  clear(): void {
    this.entries = Object.freeze([]);
  }

  transcript(): string {
    return latest(this.entries, TRANSCRIPT_CHARS, exchangeText);
  }

  /** The entries, described as they are now. */
  forModel(): readonly Exchange[] {
    const about =
      "The user's earlier prompts, oldest first, which the task may refer to. Each is { prompt, inputs, target, " +
      "result, error }. Values are cut short here, but whole in the array.";
    return withBuiltInDescription(describe(this.entries, `${about}\n${this.transcript()}`));
  }
}

function exchangeText(exchange: Exchange, index: number): string {
  const { prompt, inputs, target, result, error } = exchange;
  const names = Object.keys(inputs);
  const ending =
    "error" in exchange
      ? `error: ${clip(withoutKeys(errorSentence(error)), VALUE_CHARS)}`
      : `result${target ? `, assigned to ${target}` : ""}: ${inspectShort(result, VALUE_CHARS)}`;
  const given = names.length > 0 ? [`inputs: ${clip(names.join(", "), VALUE_CHARS)}`] : [];
  return [`[${index}] prompt: ${JSON.stringify(clip(prompt, VALUE_CHARS))}`, ...given, ending].join("\n    ");
}
