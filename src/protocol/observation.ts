import type { ContinueResult } from "../core/repl.js";
import { clip, cutMiddle } from "../values/text.js";
import { element } from "./markup.js";

const MIN_ERROR_CHARS = 500;
const MAX_TRACE_CHARS = 1_000;
/** Small models otherwise print the right answer turn after turn. */
export const GO_ON = "Go on, or `return` the result if the task is done.";
export const PRINTED_NOTHING = "The code ran and printed nothing.";

interface ObservedTurn {
  readonly turn: number;
  readonly history: boolean;
}

/** The output and the error are cut separately, so that no amount of one hides the other. */
export function observation(result: ContinueResult, { turn, history }: ObservedTurn, maxChars: number): string {
  const { output, error, trace } = result;
  const note = (field: string) => (count: string) =>
    `${count} characters cut${history ? `; __history__[${turn}].${field} holds them` : ""}`;
  const parts: string[] = [];
  const printed = cutMiddle(output.trimEnd(), maxChars, note("output"));
  if (printed !== "") parts.push(element("output", printed));
  if (error) {
    const message = cutMiddle(String(error.message), Math.max(MIN_ERROR_CHARS, maxChars / 4), note("error"));
    const where = trace ? `\n${clip(trace, MAX_TRACE_CHARS)}` : "";
    parts.push(element("error", `${clip(String(error.name), 100)}: ${message}${where}`));
  }
  if (!error) parts.push(printed === "" ? `${PRINTED_NOTHING} ${GO_ON}` : GO_ON);
  return parts.join("\n");
}
