import type { ConversationMessage } from "../../conversation/messages.js";
import { reviveError } from "../../journal/stored-errors.js";
import { withBuiltInDescription } from "../../values/built-in-description.js";
import { describe } from "../../values/describe.js";
import { inspectShort } from "../../values/inspect-short.js";
import { clip } from "../../values/text.js";
import { errorSentence } from "../report.js";
import { redactKeys } from "../setup/keys.js";

interface PastPrompt {
  /** The prompt as typed, with its `${…}` unevaluated. */
  readonly prompt: string;
  readonly inputs: Readonly<Record<string, unknown>>;
  readonly target: string | undefined;
  readonly result?: unknown;
  readonly error?: unknown;
}

const MAX_ENTRIES = 200;
const MAX_VALUE_CHARS = 500;
const MAX_TRANSCRIPT_CHARS = 6_000;

/** Formats as many of the latest entries as fit in `chars` (at least one), oldest first and with keys redacted. */
export function formatLatest<T>(entries: readonly T[], chars: number, show: (entry: T, at: number) => string): string {
  const shown: string[] = [];
  let left = chars;
  for (let at = entries.length - 1; at >= 0; at--) {
    const text = redactKeys(show(entries[at] as T, at));
    left -= text.length;
    if (left < 0 && shown.length > 0) return [`(${at + 1} earlier ones are not shown)`, ...shown].join("\n");
    shown.unshift(text);
  }
  return shown.join("\n");
}

/** The console's prompts so far, with their live inputs and results. */
export class PromptHistory {
  /** Frozen, because agent code receives this array. */
  entries: readonly PastPrompt[] = Object.freeze([]);

  add(past: PastPrompt): void {
    const entry = Object.freeze({ ...past, inputs: Object.freeze({ ...past.inputs }) });
    this.entries = Object.freeze([...this.entries.slice(1 - MAX_ENTRIES), entry]);
  }

  clear(): void {
    this.entries = Object.freeze([]);
  }

  transcript(chars = MAX_TRANSCRIPT_CHARS): string {
    return formatLatest(this.entries, chars, pastPromptText);
  }

  /** Adds the prompts of a conversation that was stored. Their inputs and targets were not. */
  addStored(messages: readonly ConversationMessage[]): void {
    for (const { text, outcome, value, preview, error } of messages.slice(-MAX_ENTRIES)) {
      const failure = () => reviveError(error ?? { name: "CancelledError", message: "The prompt did not finish." });
      const ending = outcome === "returned" ? { result: preview ?? value } : { error: failure() };
      this.add({ prompt: text, inputs: {}, target: undefined, ...ending });
    }
  }

  /** The entries as an input for a model whose transcript has them already, so its preview never changes. */
  asInputWithoutTranscript(): readonly PastPrompt[] {
    const about =
      "The user's earlier prompts, oldest first, with whole values: { prompt, inputs, target, result, error }.";
    return withBuiltInDescription(describe(this.entries, about));
  }

  /** The entries as an input for the model, with the current transcript as their description. */
  asInput(): readonly PastPrompt[] {
    const about =
      "The user's earlier prompts, oldest first, which the task may refer to. Each is { prompt, inputs, target, " +
      "result, error }. Values are cut short here, but whole in the array.";
    return withBuiltInDescription(describe(this.entries, `${about}\n${this.transcript()}`));
  }
}

function pastPromptText(past: PastPrompt, index: number): string {
  const { prompt, inputs, target, result, error } = past;
  const names = Object.keys(inputs);
  const ending =
    "error" in past
      ? `error: ${clip(redactKeys(errorSentence(error)), MAX_VALUE_CHARS)}`
      : `result${target ? `, assigned to ${target}` : ""}: ${inspectShort(result, MAX_VALUE_CHARS)}`;
  const given = names.length > 0 ? [`inputs: ${clip(names.join(", "), MAX_VALUE_CHARS)}`] : [];
  return [`[${index}] prompt: ${JSON.stringify(clip(prompt, MAX_VALUE_CHARS))}`, ...given, ending].join("\n    ");
}
