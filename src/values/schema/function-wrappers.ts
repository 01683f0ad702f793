import { types } from "node:util";
import { ownValue } from "../inspect-short.js";
import { isObject } from "../kinds.js";

const originals = new WeakMap<object, object>();

/** The original of a function that a Zod schema has wrapped to check its calls, or else the function itself. */
export const unwrapFunction = (fn: object): object => originals.get(fn) ?? fn;

/** Tells Zod's wrappers from a function made by a transform, which may have another signature than the original. */
const forwardsArguments = (fn: object) => Function.prototype.toString.call(fn).includes("Reflect.apply(");

/** Records the functions that `z.function()` has wrapped, so that prompts can show the originals' types and docs. */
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
