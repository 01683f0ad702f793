// What a live reply and a stored one have in common, as parts of the AI SDK's messages.
import type { UIMessage } from "ai";
import type { PausedCall } from "../hooks/errors.js";
import { boundedJson, type JsonValue } from "../values/bounded-json.js";
import { inspectShort } from "../values/inspect-short.js";
import type { PropertyFilter } from "../values/preview-context.js";

type UnansweredOutcome = "failed" | "cancelled" | "abandoned" | "unfinished";

/** The type to give `useChat`, so that it knows the `data-` parts. */
export type JazUIMessage = UIMessage<
  unknown,
  {
    /** An answer that is an object or an array. */
    result: JsonValue;
    /** A model call failed, and is made again after this wait. */
    retry: { attempt: number; waitMs: number };
    /** How many turns and calls were left out, because the reply had too many. */
    omitted: { count: number };
    /** Why there is no answer. */
    outcome: { outcome: UnansweredOutcome; text: string };
  }
>;

/** The tool name of the parts that hold the agent's code. */
export const CODE_TOOL = "code";

const MAX_VALUE_CHARS = 4_000_000;
const PREVIEW_CHARS = 2_000;

/** A user's tool may have the name of the code parts. Its parts are then dynamic, so that a page can tell them apart. */
export const isDynamic = (name: string): boolean => name === CODE_TOOL;

/** What a person is shown of a call that waits for approval. `isPartial` says that the tool would get more than that. */
export function shownArgument({ argument, isPreview }: PausedCall, hides: PropertyFilter | undefined) {
  let isPartial = isPreview === true;
  const onPartial = () => {
    isPartial = true;
  };
  // Agent code can give an object of its own a property whose name is hidden, so the name must be shown.
  const json = boundedJson(argument, MAX_VALUE_CHARS, { hides, hiddenText: "(hidden)", onPartial });
  if (json === undefined) return { input: inspectShort(argument, PREVIEW_CHARS, hides), isPartial: true };
  return { input: json, isPartial };
}

type AnswerPart = { type: "text"; text: string } | { type: "data-result"; data: JsonValue };

export function answerPart(value: unknown, hides: PropertyFilter | undefined): AnswerPart {
  const data = typeof value === "string" ? value : boundedJson(value, MAX_VALUE_CHARS, { hides });
  if (typeof data === "object") return { type: "data-result", data };
  return { type: "text", text: data === undefined ? inspectShort(value, PREVIEW_CHARS, hides) : String(data) };
}

const OUTCOME_TEXTS: Readonly<Record<UnansweredOutcome, string>> = {
  failed: "The reply failed.",
  cancelled: "The reply was stopped.",
  abandoned: "The reply was left for a later message.",
  unfinished: "The reply has not finished.",
};

const ERROR_TEXTS = new Map([
  ["BudgetExhaustedError", "The budget is used up."],
  ["ConversationBusyError", "The conversation is busy with another message. Try again."],
]);

/** Words for a page. An error's own message may tell of the host, the provider or the account. */
export const outcomeText = (outcome: UnansweredOutcome, errorName = ""): string =>
  ERROR_TEXTS.get(errorName) ?? OUTCOME_TEXTS[outcome];
