import type { SavedGraph, SavedValue } from "./graph.js";

export const isNode = (value: SavedValue | undefined): value is readonly [number] => Array.isArray(value);

/** The nodes that the roots lead to, except through those that `skips` names. */
export function reachable(
  nodes: SavedGraph["nodes"],
  roots: readonly SavedValue[],
  skips?: (index: number) => boolean,
) {
  const found = new Set<number>();
  const add = (value: SavedValue) => isNode(value) && !skips?.(value[0]) && found.add(value[0]);
  roots.forEach(add);
  for (const index of found) nodes[index]?.[1].forEach(add);
  return found;
}

/** For each variable that leads to one of the nodes, what goes with that node. */
export function variablesReaching<T>(
  { variables, nodes }: SavedGraph,
  targets: Iterable<readonly [number, T]>,
): Map<string, T> {
  const reached = new Map(targets);
  const holders: number[][] = [];
  for (const [index, node] of reached.size > 0 ? nodes.entries() : []) {
    for (const [held] of node?.[1].filter(isNode) ?? []) {
      holders[held] ??= [];
      holders[held].push(index);
    }
  }
  for (const [index, label] of reached) {
    for (const holder of holders[index] ?? []) if (!reached.has(holder)) reached.set(holder, label);
  }
  const found = variables.flatMap(([name, value]) =>
    isNode(value) && reached.has(value[0]) ? [[name, value[0]] as const] : [],
  );
  return new Map(found.map(([name, index]) => [name, reached.get(index) as T]));
}
