import { plural } from "../../hooks/format.js";
import { clip } from "../../values/text.js";
import { quote } from "../quote.js";
import type { TraceInvoke } from "../trace.js";
import { hasResult } from "./cursor.js";
import { hasEffects } from "./turn-record.js";

/** Tells of the roots whose effects are repeated if the run that has just been taken for a new one belongs to them. */
export function warnOfUnmatched(journal: string, unmatched: readonly TraceInvoke[]): void {
  const atRisk = unmatched.filter(
    (root) => !hasResult(root) && hasEffects(root, ({ outcome }) => outcome !== "unfinished"),
  );
  const [first] = atRisk;
  if (!first) return;
  const key = first.key === undefined ? "no key" : `the key ${quote(clip(first.key, 100))}`;
  process.emitWarning(
    `A new run has started, while ${journal} holds ${plural(atRisk.length, "unfinished run")} with finished tool ` +
      `calls or file writes that nothing has resumed (${atRisk.length > 1 ? "the first" : "it"} has ${key}). If this ` +
      "run was meant to go on from there, its key, inputs or prompt differ, and it may repeat those effects.",
    { code: "JAZ_UNMATCHED_RUN" },
  );
}
