// The page's data, and the indexes built from it.
import type { TraceUsage } from "../../../journal/trace.js";
import type { Fold, PageData, PageInvoke, PagePart, TextBlock, TimeSpan } from "../page-data.js";
import { byId } from "./dom.js";

export const run: PageData = JSON.parse(byId("trace").textContent as string);
byId("trace").remove();

export const invokeAt = (index: number) => run.invokes[index] as PageInvoke;

export const textOf = (block: TextBlock) => run.texts[block.text] as string;

export const tokensOf = ({ inputTokens, outputTokens }: TraceUsage) => inputTokens + outputTokens;

export const lengthOf = (span: TimeSpan | undefined) => (span ? span[1] - span[0] : 0);

export const childrenOf = (index: number) => invokeAt(index).turns.flatMap(({ children }) => children);

export const roots = run.invokes.flatMap(({ parent }, index) => (parent ? [] : [index]));

export const wholeSpan: TimeSpan = [0, run.invokes.reduce((last, { span }) => Math.max(last, span?.[1] ?? 0), 0)];

export const turnTitle = (invoke: number, turn: number) => invokeAt(invoke).turns[turn]?.title ?? `Turn ${turn}`;

/** Nearest first. */
export function ancestorsOf(index: number) {
  const found = [];
  for (let link = invokeAt(index).parent; link; link = invokeAt(link.invoke).parent) found.push(link);
  return found;
}

/** A navigation target: an invoke, and optionally a turn, a fold or a block, and an offset in that block's text. */
export interface TracePosition {
  invoke: number;
  turn?: number;
  part?: PagePart;
  offset?: number;
}

export const isSamePosition = (a: TracePosition, b: TracePosition) =>
  a.invoke === b.invoke && a.part === b.part && a.offset === b.offset;

export interface PartPosition extends TracePosition {
  part: PagePart;
  /** The fold that holds the part, if there is one. */
  fold?: Fold;
}

const positionsIn = (parts: PagePart[], { invoke, turn }: TracePosition): PartPosition[] =>
  parts.flatMap((part) => [
    { invoke, turn, part },
    ...(part.kind === "fold" ? part.blocks.map((block) => ({ invoke, turn, part: block, fold: part })) : []),
  ]);

/** Every fold and block of each invoke, in reading order. */
export const partsByInvoke = run.invokes.map(({ parts, turns }, invoke) => [
  ...positionsIn(parts, { invoke }),
  ...turns.flatMap(({ before, calls, after }, turn) => positionsIn([...before, ...calls, ...after], { invoke, turn })),
]);
