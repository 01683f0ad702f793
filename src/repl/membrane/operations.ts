import { types } from "node:util";
import { PolicyError } from "../../values/errors.js";
import { handleKind } from "../../values/handles.js";
import { isObject } from "../../values/kinds.js";
import { clip } from "../../values/text.js";
import type { Listeners } from "../listeners.js";
import { type AllowList, refusal } from "../policy/allow-list.js";
import { encodeKey, type Wire } from "../wire.js";
import { isList, type Outbound } from "./outbound.js";
import { pageOf } from "./pages.js";
import { assign, isInternal, isOwnStatic, lookUp } from "./reach.js";
import type { Origin } from "./refs.js";

/** One request of the guest about one host object. */
export interface Visit {
  readonly object: object;
  readonly origin: Origin | undefined;
  readonly outbound: Outbound;
  readonly listeners: Listeners;
  readonly properties: AllowList | undefined;
  /** Runs code of the user's, which may change anything and whose time is not the agent's. */
  hostCode<T>(code: () => T): T;
  /** After the object was called or constructed. */
  called(self: unknown, args: readonly unknown[], result: unknown): void;
  /** Counts the request, and so many more bytes, as written to the host. */
  wrote(bytes: number): void;
}

const ELEMENT_BYTES = 8;
const METHODS = {
  array: /^(push|pop|shift|unshift|splice|reverse|replaceAll)$/,
  collection: /^(get|set|add|has|delete|clear|size)$/,
};
const cursors = new WeakSet<object>();

const label = (key: PropertyKey) => `"${clip(String(key), 80)}"`;

/** A proxy runs its owner's code whatever is done to it. */
const touch = <T>(visit: Visit, code: () => T): T => (types.isProxy(visit.object) ? visit.hostCode(code) : code());

function checkKey(key: unknown): asserts key is string | symbol {
  if ((typeof key !== "string" && typeof key !== "symbol") || encodeKey(key) === undefined) {
    throw new TypeError("This is no property key.");
  }
}

function visible({ object, origin, outbound }: Visit, key: PropertyKey): boolean {
  return (
    encodeKey(key) !== undefined &&
    !isInternal(object, key) &&
    outbound.allows(object, key, origin) &&
    !handleKind(object)
  );
}

function checkPolicy({ object, origin, outbound, properties }: Visit, key: PropertyKey): void {
  if (properties && !outbound.allows(object, key, origin)) throw refusal("Using the property", String(key), properties);
}

function checkWritable(visit: Visit, growth = 0): void {
  const { object, origin } = visit;
  const what = typeof object === "function" ? "function" : origin === "module" ? "module" : handleKind(object);
  if (what) throw new PolicyError(`A ${what} that you were given cannot be changed.`);
  visit.wrote(growth * ELEMENT_BYTES);
}

/** An array made long at no cost would stall whoever walks it. */
function growthBy(object: object, key: PropertyKey, value: unknown): number {
  if (!Array.isArray(object) || typeof key !== "string") return 0;
  if (key === "length" && typeof value !== "number") throw new RangeError("Invalid array length");
  return Math.max(0, Number(key === "length" ? value : key) - object.length) || 0;
}

function arrayMethod(array: unknown[], name: string, args: unknown[]): unknown {
  if (name !== "replaceAll") return Reflect.apply(Reflect.get(Array.prototype, name), array, args);
  const items = args[0] as unknown[];
  for (const at of Array.prototype.keys.call(items)) {
    if (at in items) array[at] = items[at];
    else delete array[at];
  }
  return array;
}

/** What is made by a service is a service too, but what a module's function makes is the agent's to change. */
const resultOrigin = ({ origin }: Visit) => (origin === "service" ? origin : undefined);

export const OBJECT_OPERATIONS: Record<string, (visit: Visit, ...args: never[]) => Wire> = {
  look: ({ object, outbound }, all: boolean) => outbound.encode(object, undefined, all ? "all" : "small"),

  page({ object, origin, outbound }, start: number, size: number) {
    if (!isList(object) || !(Number.isInteger(start) && start >= 0)) throw new TypeError("This is no list.");
    return pageOf(object, { start, size, origin }, outbound);
  },

  /** Gives the value, and whether it holds until host code runs. */
  get(visit, key: unknown) {
    checkKey(key);
    const { object, origin, outbound } = visit;
    const found = lookUp(object, key);
    // The language itself looks for `then` and `toJSON`, which a proxy might have.
    const probing = found && !("value" in found) && (key === "then" || key === "toJSON") && !visible(visit, key);
    const handle = handleKind(object);
    if (!found || probing || (handle && typeof key === "symbol")) return [["absent"], true];
    if (handle) throw new PolicyError(`This object counts as a ${handle}, which can be passed on but not read.`);
    checkPolicy(visit, key);
    const { get } = found;
    const value = get ? visit.hostCode(() => get.call(object)) : found.value;
    // An element is often passed on or read once, and more of a list comes in pages anyway.
    return [outbound.encode(value, origin, Array.isArray(object) ? "none" : "little"), !get];
  },

  has(visit, key: unknown) {
    checkKey(key);
    return visible(visit, key) && lookUp(visit.object, key) !== undefined && touch(visit, () => key in visit.object);
  },

  keys(visit) {
    const keys = touch(visit, () => Reflect.ownKeys(visit.object)).filter((key) => visible(visit, key));
    return ["values", keys.map((key) => encodeKey(key) as Wire)];
  },

  enumerable(visit, key: unknown) {
    checkKey(key);
    if (!visible(visit, key)) return [];
    return touch(visit, () => Object.getOwnPropertyDescriptor(visit.object, key))?.enumerable ?? [];
  },

  /** Gives the host's copy of the value, if it made one. */
  set(visit, key: unknown, value: unknown) {
    checkKey(key);
    const { object, origin, outbound } = visit;
    checkPolicy(visit, key);
    checkWritable(visit, growthBy(object, key, value));
    const found = lookUp(object, key);
    const write = () => assign(object, key, visit.listeners.valueFor(object, key, value));
    const done = types.isProxy(object) || (found && !("value" in found)) ? visit.hostCode(write) : write();
    if (!done) throw new TypeError(`The property ${label(key)} cannot be set: it or its object is read-only.`);
    return isObject(value) ? outbound.encode(value, origin, "none") : [];
  },

  delete(visit, key: unknown) {
    checkKey(key);
    checkPolicy(visit, key);
    checkWritable(visit);
    if (touch(visit, () => Reflect.deleteProperty(visit.object, key))) return true;
    throw new TypeError(`The property ${label(key)} cannot be deleted.`);
  },

  apply(visit, given: unknown, ...args: unknown[]) {
    const { object, outbound } = visit;
    const refused =
      isObject(given) && (handleKind(given) || (typeof given === "function" && !isOwnStatic(given, object)));
    const self = refused || !outbound.refs.has(given) ? undefined : given;
    const guarded = visit.listeners.argumentsFor(object, args);
    const result = visit.hostCode(() => Reflect.apply(object as () => unknown, self, guarded));
    visit.called(self, args, result);
    return outbound.encode(result, resultOrigin(visit));
  },

  construct(visit, ...args: unknown[]) {
    const made = visit.hostCode(() => Reflect.construct(visit.object as () => unknown, args));
    visit.called(undefined, args, made);
    return visit.outbound.encode(made, resultOrigin(visit));
  },

  instanceOf: (visit, value: unknown) => visit.hostCode(() => value instanceof (visit.object as typeof Object)),

  /** A built-in method of an array, a map or a set. */
  method(visit, name: string, ...args: unknown[]) {
    const { object, origin, outbound } = visit;
    const prototype = types.isMap(object) ? Map.prototype : types.isSet(object) ? Set.prototype : undefined;
    const known = Array.isArray(object) ? METHODS.array : prototype && METHODS.collection;
    if (typeof name !== "string" || !known?.test(name))
      throw new TypeError("This method was called on the wrong object.");
    if (name === "size") return Reflect.get(prototype as object, name, object);
    if (name !== "get" && name !== "has") checkWritable(visit);
    if (prototype) return outbound.encode(Reflect.apply(Reflect.get(prototype, name), object, args), origin);
    const run = () => arrayMethod(object as unknown[], name, args);
    const result = isList(object) ? run() : visit.hostCode(run);
    if (name !== "splice") return outbound.encode(result, origin, result === object ? "none" : "little");
    return ["values", Array.from(result as unknown[], (item) => outbound.encode(item, origin))];
  },

  iterate({ object, origin, outbound }) {
    const cursor = (types.isMap(object) ? Map : Set).prototype.entries.call(object as never);
    cursors.add(cursor);
    return outbound.encode(cursor, origin);
  },

  next({ object, origin, outbound }) {
    const entry: unknown[] | undefined = cursors.has(object) ? (object as Iterator<never>).next().value : undefined;
    return entry ? ["values", entry.map((item) => outbound.encode(item, origin))] : [];
  },
};
