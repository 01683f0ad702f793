// The requests that Python's lists, dicts and sets make about the arrays, records, Maps and Sets behind them.
import { isDeepStrictEqual, types } from "node:util";
import { ObjectAccess } from "../membrane/operations.js";
import { ABSENT } from "../membrane/reflection.js";
import { CopiedList, isCopiedKey, RawWire } from "./encoding.js";
import { copyPage } from "./plain-copy.js";
import type { PythonRequestContext as Context, PythonRequests } from "./request-context.js";

type MapOrSet = Map<unknown, unknown> | Set<unknown>;

const isMapOrSet = (object: object): object is MapOrSet => types.isMap(object) || types.isSet(object);

/** Python compares tuples, datetimes and bytes by value, so this finds the collection's equal key if it has one. */
function keyIn(collection: MapOrSet, key: unknown): unknown {
  if (!isCopiedKey(key) || collection.has(key)) return key;
  for (const held of collection.keys()) if (isDeepStrictEqual(held, key)) return held;
  return key;
}

function propertyName(key: unknown): string {
  if (typeof key === "string" || typeof key === "number" || typeof key === "bigint") return String(key);
  throw new TypeError("The keys of this dict must be strings.");
}

const hasField = (record: object, key: unknown): boolean =>
  typeof key !== "object" && Object.prototype.propertyIsEnumerable.call(record, key as string);

const keysOf = (context: Context, object: object): unknown[] =>
  isMapOrSet(object) ? [...object.keys()] : new ObjectAccess(context, object).fieldNames();

function item(context: Context, object: object, key: unknown): unknown {
  if (types.isMap(object)) return object.has(keyIn(object, key)) ? object.get(keyIn(object, key)) : ABSENT;
  return hasField(object, key) ? new ObjectAccess(context, object).getField(String(key)) : ABSENT;
}

/** An array that is a key becomes a tuple, since a Python list cannot be a key. */
function asKey(context: Context, key: unknown, depth = 8): unknown {
  if (!Array.isArray(key) || depth === 0) return key;
  return new RawWire(["tuple", key.map((part) => context.realm.encoder.encode(asKey(context, part, depth - 1)))]);
}

const keyList = (context: Context, keys: unknown[]) => new CopiedList(keys.map((key) => asKey(context, key)));

function replace(list: unknown[], start: number, count: number, items: readonly unknown[]): void {
  if (count !== items.length && !Array.isArray(list)) throw new TypeError("This list has a fixed length.");
  // Not `splice`, whose arguments must fit on the stack.
  const tail = count === items.length ? [] : Array.prototype.slice.call(list, start + count);
  let at = start;
  for (const member of items) list[at++] = member;
  for (const member of tail) list[at++] = member;
  if (count > items.length) list.length = at;
}

/** The requests that change a collection. Python updates its own cache after them. */
export const WRITES = new Set(["splice", "arrange", "put", "remove"]);

export const COLLECTION_REQUESTS: PythonRequests = {
  page: ({ realm }, list: unknown[], start: number, count: number) =>
    new RawWire(realm.encoder.encodePage(list, start, count)),
  copyPage: (context, list: unknown[], start: number) => new RawWire(copyPage(context, list, start)),
  /** A null `start` appends. */
  splice(context, list: unknown[], start: number | null, count: number, items: unknown[]) {
    context.membrane.policy.checkNotReadonly(list);
    const { length } = list;
    const from = start === null ? length : start < 0 ? Math.max(length + start, 0) : Math.min(start, length);
    new ObjectAccess(context, list).runMaybeUserCode(() => replace(list, from, count, items));
  },
  /** Replaces the list's contents by the items that are now at these indexes. */
  arrange(context, list: unknown[], indexes: number[]) {
    context.membrane.policy.checkNotReadonly(list);
    const items = indexes.map((at) => list[at]);
    new ObjectAccess(context, list).runMaybeUserCode(() => replace(list, 0, list.length, items));
  },
  // The object comes along, so that Python has its fields for the reads that follow.
  item: (context, object: object, key: unknown) => new CopiedList([item(context, object, key), object]),
  entries(context, object: object) {
    const keys = keysOf(context, object);
    const values = types.isMap(object) ? [...object.values()] : keys.map((key) => item(context, object, key));
    return new CopiedList([keyList(context, keys), new CopiedList(values)]);
  },
  keys: (context, object: object) => keyList(context, keysOf(context, object)),
  size: (context, object: object) => (isMapOrSet(object) ? object.size : keysOf(context, object).length),
  has({ membrane }, object: object, key: unknown) {
    if (isMapOrSet(object)) return object.has(keyIn(object, key));
    return hasField(object, key) && !membrane.policy.hides(object, String(key));
  },
  put(context, object: object, key: unknown, value: unknown) {
    context.membrane.policy.checkNotReadonly(object);
    if (types.isMap(object)) object.set(keyIn(object, key), value);
    else if (types.isSet(object)) object.add(keyIn(object, key));
    else new ObjectAccess(context, object).setField(propertyName(key), value);
  },
  remove(context, object: object, key: unknown) {
    context.membrane.policy.checkNotReadonly(object);
    if (isMapOrSet(object)) return object.delete(keyIn(object, key));
    if (!hasField(object, key)) return false;
    new ObjectAccess(context, object).deleteField(String(key));
    return true;
  },
};
