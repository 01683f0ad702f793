import { UsageError } from "../values/errors.js";
import type { Trace, TraceInvoke, TraceQuery, TraceTurn, TraceUsage } from "./trace.js";

export function checkTrace(owner: string, trace: Trace): void {
  if (Array.isArray(trace?.roots)) return;
  throw new UsageError(`${owner} takes a trace, not a path or a promise: call ${owner}(await readTrace(path)).`);
}

export const childrenOf = (invoke: TraceInvoke): TraceInvoke[] => invoke.turns.flatMap((turn) => turn.children);

/** Every invoke, each before its children. No recursion: a chain of delegates can be thousands deep. */
export function* walk(roots: readonly TraceInvoke[]): Generator<TraceInvoke> {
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

export const noUsage = (): TraceUsage => ({ calls: 0, inputTokens: 0, outputTokens: 0, cachedTokens: 0, costUsd: 0 });

/** The reply or error that carries a call's usage and cost. */
const chargeFor = ({ reply, error }: TraceQuery) => reply ?? (error?.usage && error);

function usageOf(query: TraceQuery): TraceUsage {
  const charge = chargeFor(query);
  if (!query.sent || !charge) return { ...noUsage(), calls: Number(query.sent) };
  const { inputTokens = 0, outputTokens = 0, cachedTokens = 0 } = charge.usage ?? {};
  return { calls: 1, inputTokens, outputTokens, cachedTokens, costUsd: charge.costUsd };
}

function sumUsage(parts: readonly TraceUsage[]): TraceUsage {
  const sum = (field: keyof TraceUsage) => parts.reduce((total, part) => total + (part[field] ?? 0), 0);
  return {
    calls: sum("calls"),
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    cachedTokens: sum("cachedTokens"),
    ...(parts.every((part) => part.costUsd !== undefined) && { costUsd: sum("costUsd") }),
  };
}

/** Sorts each turn's children into start order, and fills in `usage` and `totalUsage`. */
export function sortAndTotal(roots: readonly TraceInvoke[]): void {
  for (const invoke of [...walk(roots)].reverse()) {
    for (const turn of invoke.turns) turn.children.sort((a, b) => a.order - b.order);
    invoke.usage = sumUsage(queriesOf(invoke).map(usageOf));
    invoke.totalUsage = sumUsage([invoke.usage, ...childrenOf(invoke).map((child) => child.totalUsage)]);
  }
}

export function traceOf(parts: Omit<Trace, "usage">): Trace {
  sortAndTotal(parts.roots);
  return { ...parts, usage: sumUsage(parts.roots.map((root) => root.totalUsage)) };
}

/** Drops undefined fields, so that the object is unchanged by a JSON round trip. */
export const withoutUndefined = <T extends object>(fields: T): T =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
