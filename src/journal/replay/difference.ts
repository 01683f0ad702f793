import { clip, sliceText } from "../../values/text.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import { quote } from "../quote.js";
import type { TraceInput, TraceInvoke, TraceMessage } from "../trace.js";
import { changeSince } from "../upgrade/same-opening.js";

const BEFORE_CHARS = 80;
const AFTER_CHARS = 160;
const MAX_LEVELS = 4;

/** Two lines that show where two texts first differ. */
export function difference(recorded: string, now: string): string {
  let at = 0;
  while (at < recorded.length && recorded[at] === now[at]) at++;
  const from = Math.max(0, at - BEFORE_CHARS);
  const near = (text: string) =>
    (from > 0 ? "…" : "") + quote(clip(sliceText(text, from, at + AFTER_CHARS + 1), at - from + AFTER_CHARS));
  return `\n  recorded: ${near(recorded)}\n  now:      ${near(now)}`;
}

export const textOf = (messages: readonly TraceMessage[]): string =>
  messages
    .map(({ role, content, imageDigests = [] }) =>
      [`[${role}]`, content, ...imageDigests.map((digest) => `[image ${digest}]`)].join("\n"),
    )
    .join("\n");

/** The first difference between two prompts may be one of wording, so this also names what the caller changed. */
export function openingDifference(
  recorded: TraceInvoke,
  { currentOpening, transcriptOpening: opening = [] }: RunningInvoke,
): string {
  const change = currentOpening && changeSince(recorded, currentOpening);
  const [before, now] = [recorded.inputs, currentOpening?.inputs ?? []].map(
    (inputs: readonly TraceInput[]) => inputs.find(({ name }) => name === change?.variable)?.preview ?? "",
  ) as [string, string];
  const texts = before === now ? difference(textOf(recorded.opening), textOf(opening)) : difference(before, now);
  return change ? `${texts}\n  The change is in ${change.part}.` : texts;
}

/** Such as `child 2 of turn 0 of the run "ticket-7"`. */
export function describeInvoke(running: RunningInvoke): string {
  const levels: string[] = [];
  let at = running;
  for (; at.parent; at = at.parent) levels.push(`child ${at.order} of turn ${at.parentTurn}`);
  if (levels.length > MAX_LEVELS) levels.splice(MAX_LEVELS, Infinity, "…");
  const { key } = at.entered;
  return [...levels, key === undefined ? "the run" : `the run ${quote(clip(key, 100))}`].join(" of ");
}
