// What a live reply and a stored one have in common, as parts of the AI SDK's messages.
import type { UIMessage } from "ai";
import { boundedJson, type JsonValue } from "../values/bounded-json.js";
import { inspectShort } from "../values/inspect-short.js";
import type { PropertyFilter } from "../values/preview-context.js";

export type UnansweredOutcome = "failed" | "cancelled" | "abandoned" | "unfinished";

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

/** An answer, or an argument that a person is to approve. If it is too large, this is its preview. */
export function shownValue(value: unknown, hides: PropertyFilter | undefined): JsonValue {
  const json = boundedJson(value, MAX_VALUE_CHARS, hides);
  return json === undefined ? inspectShort(value, PREVIEW_CHARS, hides) : json;
}

type AnswerPart = { type: "text"; text: string } | { type: "data-result"; data: JsonValue };

export function answerPart(value: unknown, hides: PropertyFilter | undefined): AnswerPart {
  const data = typeof value === "string" ? value : shownValue(value, hides);
  return typeof data === "object" ? { type: "data-result", data } : { type: "text", text: String(data) };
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
