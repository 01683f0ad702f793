import { NO_USAGE, type RunUsage, sumUsage, usageOfCall } from "../core/usage.js";
import { wasRecordedAsFree } from "../hooks/budget/charges.js";
import { UsageError } from "../values/errors.js";
import type { Trace, TraceInvoke, TraceQuery, TraceTurn, TraceUsage } from "./trace.js";

export function checkTrace(owner: string, trace: Trace): void {
  if (Array.isArray(trace?.roots)) return;
  throw new UsageError(`${owner} takes a trace, not a path or a promise: call ${owner}(await readTrace(path)).`);
}

/** The `model` of a call whose source does not name one. */
export const UNKNOWN_MODEL = "unknown";

export const childrenOf = (invoke: TraceInvoke): TraceInvoke[] => invoke.turns.flatMap((turn) => turn.children);

/** Every invoke, each before its children. No recursion: a chain of delegates can be thousands deep. */
export function* walkInvokes(roots: readonly TraceInvoke[]): Generator<TraceInvoke> {
  const stack = roots.toReversed();
  for (let invoke = stack.pop(); invoke; invoke = stack.pop()) {
    yield invoke;
    for (const child of childrenOf(invoke).reverse()) stack.push(child);
  }
}

export const queriesOf = (invoke: TraceInvoke): TraceQuery[] => [
  ...(invoke.discarded ?? []),
  ...invoke.turns.flatMap((turn) => turn.queries),
];

export const hasEnded = (turn: TraceTurn | undefined): boolean => turn !== undefined && turn.ending !== "unfinished";

/** Whether agent code ended the invoke, by `return` or `throw`. One that `failed` was ended by a limit or an error. */
export const hasResult = (invoke: TraceInvoke | undefined): boolean =>
  invoke?.outcome === "return" || invoke?.outcome === "throw";

export const newTurn = (index: number): TraceTurn => ({
  index,
  queries: [],
  output: "",
  ending: "unfinished",
  calls: [],
  children: [],
});

/** A trace's totals have fewer fields than a run's, and leave out a cost that is unknown. */
export function totalOf(parts: readonly Partial<TraceUsage>[]): TraceUsage {
  const { turns: _turns, reasoningTokens: _reasoning, ...total } = parts.reduce<RunUsage>(sumUsage, NO_USAGE);
  const cutOffCalls = parts.reduce((sum, part) => sum + (part.cutOffCalls ?? 0), 0);
  return withoutUndefined({ ...total, cutOffCalls: cutOffCalls || undefined });
}

export const noUsage = (): TraceUsage => totalOf([]);

export type RecordedOutcome = Pick<TraceQuery, "sent" | "count" | "reply" | "error">;

/** Whether a request was sent and neither answered nor refused, so that the provider may have billed anything. */
export const isCutOff = ({ sent, reply, error }: RecordedOutcome): boolean =>
  sent && !reply && !(error && (error.usage || wasRecordedAsFree(error)));

export function usageOf(query: RecordedOutcome): Partial<TraceUsage> {
  const { sent, count: calls = Number(sent), reply, error } = query;
  return { ...usageOfCall(sent, reply ?? (error?.usage && error)), calls, cutOffCalls: Number(isCutOff(query)) };
}

/** Sorts each turn's children into start order, and fills in `usage` and `totalUsage`. */
export function sortAndTotal(roots: readonly TraceInvoke[]): void {
  for (const invoke of [...walkInvokes(roots)].reverse()) {
    for (const turn of invoke.turns) turn.children.sort((a, b) => a.order - b.order);
    invoke.usage = totalOf(invoke.isSummary ? [invoke.statedUsage ?? {}] : queriesOf(invoke).map(usageOf));
    invoke.totalUsage = totalOf([invoke.usage, ...childrenOf(invoke).map((child) => child.totalUsage)]);
  }
}

export function traceOf(parts: Omit<Trace, "usage">): Trace {
  sortAndTotal(parts.roots);
  return { ...parts, usage: totalOf(parts.roots.map((root) => root.totalUsage)) };
}

/** Drops undefined fields, so that the object is unchanged by a JSON round trip. */
export const withoutUndefined = <T extends object>(fields: T): T =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;

/** The key by which an invoke is matched. Agent code must not be able to pick a record, so its keys do not count. */
export const identifyingKey = ({ key, isAgentKey }: Pick<TraceInvoke, "key" | "isAgentKey">): string | undefined =>
  isAgentKey ? undefined : key;
