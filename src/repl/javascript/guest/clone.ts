import { decodeWith, define, encodeLeaf, errorType, rebuildError } from "../../channel/wire.js";

const refuse = (what: string): never => {
  throw new DOMException(`${what} could not be cloned.`, "DataCloneError");
};

function emptyLike(value: object): object {
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Error) return rebuildError(errorType(value), errorType(value), value.message);
  if (value instanceof Promise || value instanceof WeakMap || value instanceof WeakRef) refuse(String(value));
  // These keep their contents out of sight, so a copy of their fields would be empty.
  const tag = String(Object.getPrototypeOf(value)?.[Symbol.toStringTag]);
  if (tag === "Blob") return value;
  if (/^(Temporal\.|Abort)/.test(tag)) refuse(`A ${tag}`);
  const leaf = encodeLeaf(value);
  return leaf === undefined ? {} : (decodeWith(leaf, () => undefined) as object);
}

/** Unlike the standard one, it also copies proxies for host objects. */
export function structuredClone<T>(root: T): T {
  const copies = new Map<object, object>();
  const copy = (value: unknown): unknown => {
    if (typeof value === "function" || typeof value === "symbol") refuse(`A ${typeof value}`);
    if (typeof value !== "object" || value === null) return value;
    if (!copies.has(value)) copies.set(value, emptyLike(value));
    return copies.get(value);
  };
  const result = copy(root);
  for (const [from, to] of copies) {
    if (to instanceof Map) for (const [key, value] of from as Map<unknown, unknown>) to.set(copy(key), copy(value));
    else if (to instanceof Set) for (const value of from as Set<unknown>) to.add(copy(value));
    else if (Array.isArray(to)) (from as unknown[]).forEach((value, at) => void define(to, at, copy(value)));
    else if (Object.getPrototypeOf(to) === Object.prototype) {
      for (const key of Object.keys(from)) define(to, key, copy(Reflect.get(from, key)));
    }
  }
  return result as T;
}
