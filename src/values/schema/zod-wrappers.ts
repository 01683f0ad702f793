import { types } from "node:util";
import { ownValue } from "../inspect-short.js";
import { isObject } from "../kinds.js";

const originals = new WeakMap<object, object>();

/** The function that a schema has put a checking wrapper around, or else the function itself. */
export const unwrapFunction = (fn: object): object => originals.get(fn) ?? fn;

/** Zod's wrappers pass their arguments on in this way. A transform's own function may mean something else. */
const forwardsArguments = (fn: object) => Function.prototype.toString.call(fn).includes("Reflect.apply(");

/** Finds the functions that `z.function()` has wrapped, so that prompts can show their own types and comments. */
export function recordWrappers(given: unknown, checked: unknown): void {
  const pairs = [[given, checked]];
  const seen = new Set<object>();
  for (const [before, after] of pairs) {
    if (before === after || !isObject(before) || !isObject(after) || seen.has(after)) continue;
    seen.add(after);
    if (typeof after === "function") {
      if (typeof before === "function" && forwardsArguments(after)) originals.set(after, unwrapFunction(before));
    } else if (types.isMap(before) && types.isMap(after)) {
      for (const [key, item] of after) pairs.push([before.get(key), item]);
    } else for (const key of Object.keys(after)) pairs.push([ownValue(before, key), ownValue(after, key)]);
  }
}
