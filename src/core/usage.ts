import { type CallCharge, chargeOf } from "./model.js";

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

/** The usage of one attempt at a model call. `charge` is absent if the attempt gave neither a reply nor a bill. */
export function usageOfCall(sent: boolean, charge: CallCharge | undefined): RunUsage {
  if (!sent || !charge) return { ...NO_USAGE, calls: Number(sent) };
  const { inputTokens = 0, outputTokens = 0, cachedTokens = 0, reasoningTokens } = charge.usage ?? {};
  return { turns: 0, calls: 1, inputTokens, outputTokens, cachedTokens, reasoningTokens, costUsd: charge.costUsd };
}

export function sumUsage(a: RunUsage, b: Partial<RunUsage>): RunUsage {
  const sum = (field: keyof RunUsage) => (a[field] ?? 0) + (b[field] ?? 0);
  return {
    turns: sum("turns"),
    calls: sum("calls"),
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    cachedTokens: sum("cachedTokens"),
    ...(sum("reasoningTokens") > 0 && { reasoningTokens: sum("reasoningTokens") }),
    costUsd: a.costUsd === undefined || b.costUsd === undefined ? undefined : sum("costUsd"),
  };
}

/** The fields of a `queryExit` event that tell what it used. */
interface EndedQuery {
  readonly sent: boolean;
  readonly side: boolean;
  readonly outcome: string;
  readonly original: CallCharge | undefined;
  readonly error?: Error;
}

export function addUsage(total: RunUsage, { sent, side, outcome, original, error }: EndedQuery): RunUsage {
  const turns = Number(outcome === "completed" && !side);
  return sumUsage(total, { ...usageOfCall(sent, original ?? chargeOf(error)), turns });
}
