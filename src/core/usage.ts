import type { HookEvent } from "./hook.js";
import { chargeOf } from "./model.js";

/** Totals over a whole tree of invokes. */
export interface RunUsage {
  /** Replies that the agents got, supplied ones included. */
  readonly turns: number;
  /** Attempts at calling a model. */
  readonly calls: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cachedTokens: number;
  /** Part of `outputTokens`. Absent until a provider has counted some. */
  readonly reasoningTokens?: number;
  /** Undefined once a model has replied at an unknown cost. */
  readonly costUsd: number | undefined;
}

export const NO_USAGE: RunUsage = { turns: 0, calls: 0, inputTokens: 0, outputTokens: 0, cachedTokens: 0, costUsd: 0 };

export function addUsage(total: RunUsage, { sent, side, outcome, original, error }: HookEvent<"queryExit">): RunUsage {
  const paid = sent ? (original ?? chargeOf(error)) : undefined;
  const reasoningTokens = (total.reasoningTokens ?? 0) + (paid?.usage?.reasoningTokens ?? 0);
  const cost = paid ? paid.costUsd : 0;
  return {
    turns: total.turns + Number(outcome === "completed" && !side),
    calls: total.calls + Number(sent),
    inputTokens: total.inputTokens + (paid?.usage?.inputTokens ?? 0),
    outputTokens: total.outputTokens + (paid?.usage?.outputTokens ?? 0),
    cachedTokens: total.cachedTokens + (paid?.usage?.cachedTokens ?? 0),
    ...(reasoningTokens > 0 && { reasoningTokens }),
    costUsd: cost === undefined || total.costUsd === undefined ? undefined : total.costUsd + cost,
  };
}
