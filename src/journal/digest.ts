import { createHash } from "node:crypto";
import { types } from "node:util";
import { GETTER, ownValue } from "../values/inspect-short.js";
import { isObject, isPlainObject } from "../values/kinds.js";
import { dataOf } from "../values/readonly-view.js";

const MAX_VALUES = 20_000;
const MAX_CHARS = 2_000_000;
const COLLECTIONS: readonly unknown[] = [Map.prototype, Set.prototype];
const LEAVES: readonly unknown[] = [Date.prototype, RegExp.prototype];

/** Returns undefined if the object is not plain data or has too many members. Runs no getter. */
function membersOf(object: object): unknown[] | undefined {
  if (types.isProxy(object)) return undefined;
  const prototype = Object.getPrototypeOf(object);
  if (LEAVES.includes(prototype)) return [];
  if (COLLECTIONS.includes(prototype)) {
    return (object as Set<unknown>).size > MAX_VALUES ? undefined : [...(object as Set<unknown>)];
  }
  if (prototype === Array.prototype) {
    const { length } = object as unknown[];
    return length > MAX_VALUES ? undefined : Array.from({ length }, (_, at) => ownValue(object, at));
  }
  const keys = isPlainObject(object) ? Object.keys(object) : undefined;
  return keys && keys.length <= MAX_VALUES ? keys.map((key) => ownValue(object, key)) : undefined;
}

function isSmallPlainData(root: unknown): boolean {
  const queue = [root];
  let chars = 0;
  for (const value of queue) {
    if (typeof value === "string") chars += value.length;
    const members = isObject(value) ? membersOf(dataOf(value)) : [];
    if (!members || value === GETTER || chars > MAX_CHARS || queue.push(...members) > MAX_VALUES) return false;
  }
  return true;
}

function jsonReplacer(_key: string, part: unknown): unknown {
  if (part instanceof Map || part instanceof Set) return [...part];
  return typeof part === "bigint" || part instanceof RegExp ? String(part) : part;
}

/** The hash by which a compiled workflow recognises a value. Must match the `digestOf` in generated workflows. */
export function digestOf(value: unknown): string | undefined {
  try {
    if (!isSmallPlainData(value)) return undefined;
    const text = JSON.stringify([value], jsonReplacer);
    return createHash("sha256").update(text).digest("hex").slice(0, 32);
  } catch {
    // The value is nested too deeply for JSON.
    return undefined;
  }
}
