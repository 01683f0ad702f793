import { clip } from "../../values/text.js";
import type { TraceCall, TraceTurn } from "../trace.js";
import { walkInvokes } from "../tree.js";

const MAX_LISTED = 100;
export const MAX_ARGUMENT_CHARS = 150;

/** The tool calls and file writes of a turn and its sub-invokes that may have had an effect. */
export function effectsIn(turn: TraceTurn | undefined): TraceCall[] {
  const below = [...walkInvokes(turn?.children ?? [])].flatMap(({ turns }) => turns.flatMap(({ calls }) => calls));
  return [...(turn?.calls ?? []), ...below].filter(
    ({ started, indirect, file }) => started && !indirect && (file?.writes ?? true),
  );
}

const OUTCOMES = { return: "done", throw: "it threw", unfinished: "it may or may not have had its effect" };

export type CallMade = Pick<TraceCall, "name" | "argument" | "proposed" | "outcome">;

/**
 * Tells a model what it must not do again. Results are left out, since the record has them before any hook redacted
 * them, and so are arguments if the REPL hides properties.
 */
export function describeCalls(calls: readonly CallMade[], hidesProperties: boolean | undefined): string {
  if (calls.length === 0) return "No tool call was made in it.";
  const lines = calls.slice(0, MAX_LISTED).map(({ name, argument, proposed, outcome }) => {
    const shown = hidesProperties ? "…" : clip(proposed ?? argument.preview, MAX_ARGUMENT_CHARS);
    return `${name}(${shown}): ${OUTCOMES[outcome]}`;
  });
  const more = calls.length > MAX_LISTED ? [`and ${calls.length - MAX_LISTED} more`] : [];
  return ["These calls were made in it, so do not make them again:", ...lines, ...more].join("\n");
}
