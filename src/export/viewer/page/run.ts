// The page's data, and the indexes built from it.
import type { PageData, PageInvoke, PagePart, TextBlock, TimeSpan } from "../page-data.js";
import { byId } from "./dom.js";

export const run: PageData = JSON.parse(byId("trace").textContent as string);
byId("trace").remove();

export const invokeAt = (index: number) => run.invokes[index] as PageInvoke;

export const textOf = (block: TextBlock) => run.texts[block.text] as string;

export const tokensOf = ({ totalUsage }: PageInvoke) => totalUsage.inputTokens + totalUsage.outputTokens;

export const lengthOf = (span: TimeSpan | undefined) => (span ? span[1] - span[0] : 0);

export const childrenOf = (index: number) => invokeAt(index).turns.flatMap(({ children }) => children);

export const roots = run.invokes.flatMap(({ parent }, index) => (parent ? [] : [index]));

export const wholeSpan: TimeSpan = [0, run.invokes.reduce((last, { span }) => Math.max(last, span?.[1] ?? 0), 0)];

/** Nearest first. */
export function ancestorsOf(index: number) {
  const found = [];
  for (let link = invokeAt(index).parent; link; link = invokeAt(link.invoke).parent) found.push(link);
  return found;
}

/** A navigation target: an invoke, and optionally a turn, a block and an offset in that block's text. */
export interface TracePosition {
  invoke: number;
  turn?: number;
  block?: TextBlock;
  offset?: number;
}

interface BlockPosition extends TracePosition {
  block: TextBlock;
  /** The label of the fold that holds the block, if there is one. */
  foldLabel?: string;
}

const positionsIn = (parts: PagePart[], position: TracePosition): BlockPosition[] =>
  parts.flatMap((part) =>
    part.kind === "fold"
      ? part.blocks.map((block) => ({ ...position, block, foldLabel: part.label }))
      : [{ ...position, block: part }],
  );

/** Every block of each invoke, in reading order. */
export const blocksByInvoke = run.invokes.map(({ parts, turns }, invoke) => [
  ...positionsIn(parts, { invoke }),
  ...turns.flatMap(({ before, calls, after }, turn) => positionsIn([...before, ...calls, ...after], { invoke, turn })),
]);

export const errorsByInvoke = blocksByInvoke.map((positions, invoke) =>
  invokeAt(invoke).inTrial ? [] : positions.filter(({ block }) => block.kind === "error" && !block.echo),
);

const endOf = ({ invoke, turn = -1 }: TracePosition) =>
  (invokeAt(invoke).turns[turn] ?? invokeAt(invoke)).span?.[1] ?? 0;

/** Earliest first, and a child's before its parent's, so that a cause comes before what it led to. */
export const allErrors = errorsByInvoke
  .flat()
  .sort(
    (a, b) => endOf(a) - endOf(b) || b.invoke - a.invoke || Number(a.turn === undefined) - Number(b.turn === undefined),
  );

export const errorsInSubtree = errorsByInvoke.map(({ length }) => length);
for (let index = run.invokes.length; index--; ) {
  const { parent } = invokeAt(index);
  if (parent) (errorsInSubtree[parent.invoke] as number) += errorsInSubtree[index] as number;
}
