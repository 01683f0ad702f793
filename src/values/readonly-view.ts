// Read-only views. A view is a proxy that reads through to the host's data and refuses every change. It also marks the
// data: whatever shows, stores or sends a value looks past the view with `dataOf`.
import { inspect, types } from "node:util";
import { isObject } from "./kinds.js";
import { sharedState } from "./shared-state.js";

const shared = sharedState("readonlyViews", () => ({
  viewByData: new WeakMap<object, object>(),
  dataByView: new WeakMap<object, object>(),
  holders: new WeakSet<object>(),
  inUse: false,
}));
const { viewByData, dataByView } = shared;

/** False until the first view is made, so that programs without any need not search for them. */
export const viewsExist = (): boolean => shared.inUse;
export const isView = (value: unknown): boolean => shared.inUse && dataByView.has(value as object);

/** The data behind a read-only view. Any other value is returned as it is. */
export const dataOf = <T>(value: T): T => (shared.inUse && (dataByView.get(value as object) as T)) || value;

/** Marks a container that an agent made for a sub-invoke, and that holds parts of read-only data without views. */
export const markHolder = (container: object): void => void shared.holders.add(container);
export const isHolder = (value: unknown): boolean => shared.holders.has(value as object);

export const readonlyError = (example = "[...list] or { ...row }"): TypeError =>
  new TypeError(`This data is read-only. Copy it first, as in ${example}, and change the copy.`);

function refuse(): never {
  throw readonlyError();
}

const refusing = (names: readonly string[]) => Object.fromEntries(names.map((name) => [name, refuse]));

const DATE_SETTERS = Object.getOwnPropertyNames(Date.prototype).filter((name) => name.startsWith("set"));
const READONLY_DATE = Object.create(
  Date.prototype,
  Object.fromEntries(DATE_SETTERS.map((name) => [name, { value: refuse }])),
);

type CollectionView = Map<unknown, unknown>;

function* mapped<T>(items: Iterable<T>, convert: (item: T) => unknown): Generator<unknown> {
  for (const item of items) yield convert(item);
}

/** The built-in methods of maps and sets refuse a proxy. */
const COLLECTION_METHODS: Record<PropertyKey, unknown> & ThisType<CollectionView> = {
  __proto__: null,
  ...refusing(["set", "add", "delete", "clear", "getOrInsert", "getOrInsertComputed"]),
  get(key: unknown) {
    return viewOf(dataOf(this).get(dataOf(key)));
  },
  has(key: unknown) {
    return dataOf(this).has(dataOf(key));
  },
  keys() {
    return mapped(dataOf(this).keys(), viewOf);
  },
  values() {
    return mapped(dataOf(this).values(), viewOf);
  },
  entries() {
    return mapped(dataOf(this).entries(), (entry) => entry.map(viewOf));
  },
  [Symbol.iterator]() {
    return types.isMap(dataOf(this)) ? this.entries() : this.values();
  },
  forEach(visit: (value: unknown, key: unknown, all: object) => void, self?: unknown) {
    for (const [key, value] of this.entries()) visit.call(self, value, key, this);
  },
};

function inheritedMember(data: object, key: PropertyKey, view: object): unknown {
  if (!(types.isMap(data) || types.isSet(data)) || !(key in data)) return Reflect.get(data, key, view);
  const member: unknown = COLLECTION_METHODS[key] ?? Reflect.get(data, key);
  if (typeof member !== "function" || key in COLLECTION_METHODS || key in Object.prototype) return member;
  // What is left is `union` and its like.
  return (...args: unknown[]) => Reflect.apply(member, new Set(view as Set<unknown>), args);
}

type ViewedData = Record<PropertyKey, unknown>;

/** The data cannot be the proxy's target: if it is frozen, the proxy could not give views for its members. */
class ReadonlyTarget {
  constructor(readonly data: ViewedData) {}

  /** Node's formatter looks past a proxy at its target. */
  [inspect.custom](): object {
    return dataOf(this);
  }
}

/** `Array.isArray` also looks at the target. */
const listTarget = (data: ViewedData): ReadonlyTarget =>
  Object.assign([], { data, [inspect.custom]: ReadonlyTarget.prototype[inspect.custom] });

const VIEW_TRAPS: ProxyHandler<ReadonlyTarget> = {
  get: ({ data }, key, view) => (Object.hasOwn(data, key) ? viewOf(data[key]) : inheritedMember(data, key, view)),
  has: (target, key) => key in target.data,
  ownKeys: (target) => Reflect.ownKeys(target.data),
  getPrototypeOf: (target) => Object.getPrototypeOf(target.data),
  getOwnPropertyDescriptor({ data }, key) {
    const found = Reflect.getOwnPropertyDescriptor(data, key);
    if (!found) return undefined;
    if (Array.isArray(data) && key === "length") return { ...found, writable: true };
    const { enumerable } = found;
    if ("value" in found) return { value: viewOf(found.value), writable: true, enumerable, configurable: true };
    return { get: () => viewOf(data[key]), enumerable, configurable: true };
  },
  ...refusing(["set", "defineProperty", "deleteProperty", "setPrototypeOf", "preventExtensions"]),
};

/** Built-in functions refuse a proxy for these, so each read gives a copy. */
function copyOfLeaf(value: object): object | undefined {
  if (types.isDate(value)) return Object.setPrototypeOf(new Date(value), READONLY_DATE);
  if (types.isRegExp(value)) return new RegExp(value);
  if (types.isTypedArray(value)) return Reflect.apply(Uint8Array.prototype.slice, value, []);
  if (types.isAnyArrayBuffer(value)) return value.slice(0);
  if (!types.isDataView(value)) return undefined;
  return new DataView(value.buffer.slice(value.byteOffset, value.byteOffset + value.byteLength));
}

/** The read-only view of a value. An object always has the same one, and primitives and functions need none. */
export function viewOf(value: unknown): unknown {
  if (!isObject(value) || typeof value === "function") return value;
  const known = viewByData.get(value);
  if (known || dataByView.has(value)) return known ?? value;
  shared.inUse = true;
  const copy = Object.getPrototypeOf(value) === Object.prototype ? undefined : copyOfLeaf(value);
  if (copy) {
    if (types.isDate(copy)) dataByView.set(copy, value);
    return copy;
  }
  const data = value as ViewedData;
  const view = new Proxy(Array.isArray(value) ? listTarget(data) : new ReadonlyTarget(data), VIEW_TRAPS);
  viewByData.set(value, view);
  dataByView.set(view, value);
  return view;
}
