import { types } from "node:util";
import { ownValue } from "../inspect-short.js";
import { isPlainObject } from "../kinds.js";
import { MAX_VALUES } from "./contract.js";

function contentsOf(value: object): { size: number; items(): Iterable<unknown> } | undefined {
  if (Array.isArray(value)) return { size: value.length, items: () => value };
  if (types.isSet(value)) return { size: value.size, items: () => value };
  if (types.isMap(value)) return { size: value.size * 2, items: () => [...value].flat() };
  if (!isPlainObject(value)) return undefined;
  const keys = Object.keys(value);
  return { size: keys.length, items: () => keys.map((key) => ownValue(value, key)) };
}

/** Counts nested values, stopping just past the limit. A shared object counts at each use, and a cycle once. */
export function countValues(root: unknown): number {
  const sizes = new Map<unknown, number>();
  const stack: { container?: object; before: number; items: Iterator<unknown> }[] = [
    { before: 0, items: [root].values() },
  ];
  let total = 0;
  for (let top = stack.at(-1); top && total <= MAX_VALUES; top = stack.at(-1)) {
    const { done, value } = top.items.next();
    if (done) {
      sizes.set(top.container, total - top.before);
      stack.pop();
    } else if (typeof value === "object" && value !== null) {
      const contents = sizes.has(value) ? undefined : contentsOf(value);
      if (contents) {
        sizes.set(value, 0);
        stack.push({ container: value, before: total, items: contents.items()[Symbol.iterator]() });
      }
      total += contents?.size ?? sizes.get(value) ?? 0;
    }
  }
  return total;
}
