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

export const newTurn = (index: number): TraceTurn => ({
  index,
  queries: [],
  output: "",
  ending: "unfinished",
  calls: [],
  children: [],
});

export const noUsage = (): TraceUsage => ({ calls: 0, inputTokens: 0, outputTokens: 0, cachedTokens: 0, costUsd: 0 });

/** What a call used, as its reply says or else its error. */
const billFor = ({ reply, error }: TraceQuery) => reply ?? (error?.usage && error);

function usageOf(query: TraceQuery): TraceUsage {
  const bill = billFor(query);
  if (!query.sent || !bill) return { ...noUsage(), calls: Number(query.sent) };
  const { inputTokens = 0, outputTokens = 0, cachedTokens = 0 } = bill.usage ?? {};
  return { calls: 1, inputTokens, outputTokens, cachedTokens, costUsd: bill.costUsd };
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

/** Puts children in the order in which they started, and adds up the usage. */
export function tidy(roots: readonly TraceInvoke[]): void {
  for (const invoke of [...walk(roots)].reverse()) {
    for (const turn of invoke.turns) turn.children.sort((a, b) => a.order - b.order);
    invoke.usage = sumUsage(queriesOf(invoke).map(usageOf));
    invoke.totalUsage = sumUsage([invoke.usage, ...childrenOf(invoke).map((child) => child.totalUsage)]);
  }
}

export function traceOf(parts: Omit<Trace, "usage">): Trace {
  tidy(parts.roots);
  return { ...parts, usage: sumUsage(parts.roots.map((root) => root.totalUsage)) };
}

/** Drops the fields that are undefined, so that the data equals what JSON makes of it. */
export const withoutUndefined = <T extends object>(fields: T): T =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
