import { isDeepStrictEqual, types } from "node:util";
import { findProperty } from "../../values/kinds.js";
import { assign } from "../membrane/reach.js";
import type { Operations, Scene } from "./scene.js";
import { Copied, NOTHING, Written } from "./to-python.js";

type Keyed = Map<unknown, unknown> | Set<unknown>;

const isKeyed = (object: object): object is Keyed => types.isMap(object) || types.isSet(object);
const isCopiedKey = (key: unknown) => Array.isArray(key) || types.isDate(key) || types.isUint8Array(key);

/** Python finds a tuple, a datetime or bytes by value. */
function keyIn(collection: Keyed, key: unknown): unknown {
  if (!isCopiedKey(key) || collection.has(key)) return key;
  for (const held of collection.keys()) if (isDeepStrictEqual(held, key)) return held;
  return key;
}

function propertyName(key: unknown): string {
  if (typeof key === "string" || typeof key === "number" || typeof key === "bigint") return String(key);
  throw new TypeError("The keys of this dict must be strings.");
}

/** The dict that Python sees has the keys that `Object.keys` has. */
const hasField = (record: object, key: unknown): boolean =>
  typeof key !== "object" && Object.prototype.propertyIsEnumerable.call(record, key as string);

/** Plain data is read and changed at once. Anything else may run the host's code. */
function touching<T>(scene: Scene, object: object, key: string | undefined, use: () => T): T {
  const found = key === undefined || types.isProxy(object) ? undefined : findProperty(object, key);
  return types.isProxy(object) || found?.get || found?.set ? scene.hostCode(use) : use();
}

function keysOf(scene: Scene, object: object): unknown[] {
  if (isKeyed(object)) return [...object.keys()];
  return touching(scene, object, undefined, () => Object.keys(object)).filter((key) => !scene.refs.hides(object, key));
}

function item(scene: Scene, object: object, key: unknown): unknown {
  if (types.isMap(object)) return object.has(keyIn(object, key)) ? object.get(keyIn(object, key)) : NOTHING;
  if (!hasField(object, key)) return NOTHING;
  scene.checkProperty(object, String(key));
  return touching(scene, object, String(key), () => Reflect.get(object, String(key)));
}

/** An array among keys becomes a tuple, since a list cannot be one. */
function asKey(scene: Scene, key: unknown, depth = 8): unknown {
  if (!Array.isArray(key) || depth === 0) return key;
  return new Written(["tuple", key.map((part) => scene.refs.encode(asKey(scene, part, depth - 1)))]);
}

const keyList = (scene: Scene, keys: unknown[]) => new Copied(keys.map((key) => asKey(scene, key)));

function replace(list: unknown[], start: number, count: number, items: readonly unknown[]): void {
  if (count !== items.length && !Array.isArray(list)) throw new TypeError("This list has a fixed length.");
  // Not `splice`, whose arguments must fit on the stack.
  const tail = count === items.length ? [] : Array.prototype.slice.call(list, start + count);
  let at = start;
  for (const member of items) list[at++] = member;
  for (const member of tail) list[at++] = member;
  if (count > items.length) list.length = at;
}

/** What Python's lists, dicts and sets ask about the arrays, records, Maps and Sets behind them. */
export const COLLECTIONS: Operations = {
  page: (scene, list: unknown[], start: number, count: number) => new Written(scene.refs.page(list, start, count)),
  splice(scene, list: unknown[], start: number | null, count: number, items: unknown[]) {
    const { length } = list;
    const from = start === null ? length : start < 0 ? Math.max(length + start, 0) : Math.min(start, length);
    touching(scene, list, undefined, () => replace(list, from, count, items));
  },
  arrange(scene, list: unknown[], order: number[]) {
    const items = order.map((at) => list[at]);
    touching(scene, list, undefined, () => replace(list, 0, list.length, items));
  },
  // The object comes along, so that Python has its fields for the reads that follow.
  item: (scene, object: object, key: unknown) => new Copied([item(scene, object, key), object]),
  entries(scene, object: object) {
    const keys = keysOf(scene, object);
    const values = types.isMap(object) ? [...object.values()] : keys.map((key) => item(scene, object, key));
    return new Copied([keyList(scene, keys), new Copied(values)]);
  },
  keys: (scene, object: object) => keyList(scene, keysOf(scene, object)),
  size: (scene, object: object) => (isKeyed(object) ? object.size : keysOf(scene, object).length),
  has: (scene, object: object, key: unknown) =>
    isKeyed(object) ? object.has(keyIn(object, key)) : hasField(object, key) && !scene.refs.hides(object, String(key)),
  put(scene, object: object, key: unknown, value: unknown) {
    if (types.isMap(object)) return void object.set(keyIn(object, key), value);
    if (types.isSet(object)) return void object.add(keyIn(object, key));
    const name = propertyName(key);
    scene.checkProperty(object, name);
    if (!touching(scene, object, name, () => assign(object, name, value))) throw readOnly(name);
  },
  remove(scene, object: object, key: unknown) {
    if (isKeyed(object)) return object.delete(keyIn(object, key));
    if (!hasField(object, key)) return false;
    scene.checkProperty(object, String(key));
    if (touching(scene, object, undefined, () => Reflect.deleteProperty(object, String(key)))) return true;
    throw readOnly(String(key));
  },
};

export const readOnly = (name: string): TypeError => new TypeError(`${JSON.stringify(name)} cannot be changed.`);
