// Shared with the page's script, so nothing here may need Node.
import type { TraceUsage } from "../../journal/trace.js";
import { formatCount } from "../../values/text.js";

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

export const plural = (count: number, one: string, many = `${one}s`): string =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

export const shortCount = (count: number): string => compact.format(count).replace("K", "k");

export function cost(usd: number): string {
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  return `$${usd.toFixed(usd >= 1 || usd === 0 ? 2 : 4)}`;
}

/** A total is a lower bound if a call was cut off, and unknown if that leaves nothing. */
function bounded(amount: number | undefined, { cutOffCalls }: TraceUsage, format: (amount: number) => string): string {
  if (amount === undefined || (cutOffCalls && amount === 0)) return "unknown";
  return cutOffCalls ? `≥${format(amount).replace("<$0.0001", "$0")}` : format(amount);
}

export const totalCost = (usage: TraceUsage): string => bounded(usage.costUsd, usage, cost);

/** Formats some of the tokens of `usage`. Replies at no known cost and with no tokens came with no counts. */
export function totalTokens(count: number, usage: TraceUsage, format = shortCount): string {
  const isUncounted = usage.costUsd === undefined && usage.inputTokens + usage.outputTokens === 0;
  return bounded(isUncounted ? undefined : count, usage, format);
}

export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(ms < 9995 ? 2 : 1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  const minutes = Math.round(seconds / 60);
  return `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}
