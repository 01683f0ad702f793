// The trace, and what can be looked up in it.
import type { Block, PageData, PageInvoke, Part, Span } from "../page-data.js";
import { byId } from "./dom.js";

export const run: PageData = JSON.parse(byId("trace").textContent as string);
byId("trace").remove();

export const invokeAt = (index: number) => run.invokes[index] as PageInvoke;

export const textOf = (block: Block) => run.texts[block.text] as string;

export const tokensOf = ({ totalUsage }: PageInvoke) => totalUsage.inputTokens + totalUsage.outputTokens;

export const lengthOf = (span: Span | undefined) => (span ? span[1] - span[0] : 0);

export const childrenOf = (index: number) => invokeAt(index).turns.flatMap(({ children }) => children);

export const roots = run.invokes.flatMap(({ parent }, index) => (parent ? [] : [index]));

export const wholeSpan: Span = [0, run.invokes.reduce((last, { span }) => Math.max(last, span?.[1] ?? 0), 0)];

/** Nearest first. */
export function ancestorsOf(index: number) {
  const found = [];
  for (let link = invokeAt(index).parent; link; link = invokeAt(link.invoke).parent) found.push(link);
  return found;
}

/** Somewhere to go: an invoke, and perhaps a turn, a block and a position in that block's text. */
export interface Place {
  invoke: number;
  turn?: number;
  block?: Block;
  offset?: number;
}

interface BlockPlace extends Place {
  block: Block;
  /** The label of the fold that holds the block, if there is one. */
  within?: string;
}

const placesIn = (parts: Part[], place: Place): BlockPlace[] =>
  parts.flatMap((part) =>
    part.kind === "fold"
      ? part.blocks.map((block) => ({ ...place, block, within: part.label }))
      : [{ ...place, block: part }],
  );

/** Every block of each invoke, in reading order. */
export const blocksByInvoke = run.invokes.map(({ parts, turns }, invoke) => [
  ...placesIn(parts, { invoke }),
  ...turns.flatMap(({ before, calls, after }, turn) => placesIn([...before, ...calls, ...after], { invoke, turn })),
]);

export const errorsByInvoke = blocksByInvoke.map((places) =>
  places.filter(({ block }) => block.kind === "error" && !block.echo),
);

const endOf = ({ invoke, turn = -1 }: Place) => (invokeAt(invoke).turns[turn] ?? invokeAt(invoke)).span?.[1] ?? 0;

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
