// What a reader must be told so as not to misread a trace.
import { dollars } from "../hooks/format.js";
import type { TraceInvoke, TraceUsage } from "../journal/trace.js";
import { formatCount } from "../values/text.js";

/** Writers round their totals. */
const COST_TOLERANCE = 1e-6;

function agrees({ inputTokens, outputTokens, costUsd }: Partial<TraceUsage>, counted: TraceUsage): boolean {
  return (
    (inputTokens ?? counted.inputTokens) === counted.inputTokens &&
    (outputTokens ?? counted.outputTokens) === counted.outputTokens &&
    (costUsd === undefined || Math.abs(costUsd - (counted.costUsd ?? 0)) <= COST_TOLERANCE)
  );
}

function totalsText({ inputTokens, outputTokens, costUsd }: Partial<TraceUsage>): string {
  return [
    inputTokens !== undefined && `${formatCount(inputTokens)} tokens in`,
    outputTokens !== undefined && `${formatCount(outputTokens)} out`,
    costUsd !== undefined && dollars(costUsd),
  ]
    .filter(Boolean)
    .join(", ");
}

/** Says so if a foreign file's own totals match its steps neither with their sub-agents nor without. */
export function statedUsageNote({ statedUsage, usage, totalUsage }: TraceInvoke): string | undefined {
  if (!statedUsage || agrees(statedUsage, usage) || agrees(statedUsage, totalUsage)) return undefined;
  return (
    `The file's final_metrics state ${totalsText(statedUsage)}. ` +
    `The steps that were read add up to ${totalsText(totalUsage)}, and those are the totals shown here.`
  );
}

export function summaryNote(roots: readonly TraceInvoke[]): string | undefined {
  if (!roots.some(({ isSummary }) => isSummary)) return undefined;
  return (
    "A conversation's store keeps only the code, output and totals of a message that has ended. It has no prompts, " +
    "tool calls, sub-invokes or lines of errors, and no code given to exec. To see those, add a record() hook."
  );
}
