import { types } from "node:util";
import { markAgentMade } from "../../values/agent-code.js";
import { handleKind } from "../../values/handles.js";
import { findProperty, isArrayKey, isObject, isPlainObject } from "../../values/kinds.js";
import { cached } from "../../values/once.js";
import type { CallbackGuard } from "../callbacks.js";
import { define } from "../channel/wire.js";
import { type AllowList, notAllowedError } from "./allow-list.js";

/** Applies the `properties` policy with proxies, for REPLs that have no membrane. Stops accidents, not attacks. */
export interface PropertyGuard {
  /** Wraps a host value for agent code. */
  wrap(value: unknown): unknown;
  /** Prepares an agent's value for the host, replacing each proxy in it with the original object. */
  unwrap(value: unknown): unknown;
}

type GuardedFunction = (...args: unknown[]) => unknown;

const NO_GUARD: PropertyGuard = { wrap: (value) => value, unwrap: (value) => value };
const BUILT_IN_PROTOTYPES: readonly object[] = [Object, Function, Array, Map, Set].map((type) => type.prototype);

const isUnguardedType = (object: object) =>
  object instanceof Date || object instanceof RegExp || object instanceof Error || ArrayBuffer.isView(object);

function emptyLike(value: unknown): object {
  if (Array.isArray(value)) return [];
  return value instanceof Map ? new Map() : value instanceof Set ? new Set() : {};
}

/** The policy covers only properties that the user's own objects and classes define. */
function isUserProperty(object: object, key: PropertyKey): key is string {
  if (typeof key !== "string" || key === "constructor") return false;
  if (Array.isArray(object) && isArrayKey(key)) return false;
  if (typeof object === "function" && /^(name|length|prototype)$/.test(key)) return false;
  let holder: object | null = object;
  while (holder && !Object.hasOwn(holder, key)) holder = Object.getPrototypeOf(holder);
  return holder !== null && !BUILT_IN_PROTOTYPES.includes(holder);
}

/** A further conversion of what passes through each call of a host function. */
export interface CallConverter {
  argumentsFor(fn: unknown, args: unknown[]): unknown[];
  resultOf(fn: unknown, result: unknown): unknown;
}

export function propertyGuard(
  properties: AllowList | undefined,
  callbacks: CallbackGuard,
  converter: CallConverter,
): PropertyGuard {
  if (!properties) return NO_GUARD;
  const proxies = new WeakMap<object, object>();
  const originals = new WeakMap<object, object>();
  const isHidden = (object: object, key: PropertyKey) => isUserProperty(object, key) && !properties.allows(key);
  const check = (object: object, key: PropertyKey, writing = false) => {
    const adding = writing && typeof key === "string" && !Array.isArray(object) && !properties.allows(key);
    if (adding || isHidden(object, key)) throw notAllowedError("Using the property", String(key), properties);
  };

  /** Unwraps an argument of a host call. A callback is wrapped, so that the host objects it receives are guarded. */
  function toHostArgument(value: unknown): unknown {
    if (typeof value !== "function" || originals.has(value)) return unwrap(value);
    const callback = (...args: unknown[]): unknown => callbacks.call(callback, () => unwrap(value(...args.map(wrap))));
    return callback;
  }

  function proxyFor(object: object): object {
    // A dummy target, because proxy invariants would forbid hiding the properties of a frozen object.
    const target = typeof object === "function" ? proxyFor.bind(undefined) : Array.isArray(object) ? [] : {};
    return new Proxy(target, {
      get(_, key) {
        check(object, key);
        const value = Reflect.get(object, key);
        const builtIn = key === "constructor" || (Array.isArray(object) && value === Reflect.get(Array.prototype, key));
        return builtIn ? value : wrap(value);
      },
      set(_, key, value) {
        check(object, key, true);
        return Reflect.set(object, key, unwrap(value));
      },
      deleteProperty(_, key) {
        check(object, key);
        return Reflect.deleteProperty(object, key);
      },
      has: (_, key) => key in object && !isHidden(object, key),
      ownKeys: () => Reflect.ownKeys(object).filter((key) => !isHidden(object, key)),
      getOwnPropertyDescriptor(_, key) {
        const found = isHidden(object, key) ? undefined : Reflect.getOwnPropertyDescriptor(object, key);
        if (!found || (Array.isArray(object) && key === "length")) return found && { ...found, writable: true };
        return { value: wrap(found.value), writable: true, enumerable: found.enumerable, configurable: true };
      },
      getPrototypeOf: () => Object.getPrototypeOf(object),
      apply(_, self, args) {
        const own = converter.argumentsFor(object, args.map(toHostArgument));
        return wrap(
          converter.resultOf(object, Reflect.apply(object as GuardedFunction, originals.get(self) ?? self, own)),
        );
      },
      construct: (_, args) => wrap(Reflect.construct(object as GuardedFunction, args.map(toHostArgument))) as object,
    });
  }

  function* wrapEach(items: Iterable<unknown>) {
    for (const item of items) yield wrap(item);
  }

  async function* wrapEachAwaited(items: AsyncIterable<unknown>) {
    for await (const item of items) yield wrap(item);
  }

  function wrap(value: unknown): unknown {
    if (!isObject(value) || originals.has(value) || isUnguardedType(value) || handleKind(value)) return value;
    if (types.isPromise(value)) return value.then(wrap);
    if (findProperty(value, "next") && Symbol.iterator in value) return wrapEach(value as Iterable<unknown>);
    if (findProperty(value, "next") && Symbol.asyncIterator in value)
      return wrapEachAwaited(value as AsyncIterable<unknown>);
    const proxy = cached(proxies, value, () => proxyFor(value));
    originals.set(proxy, value);
    return proxy;
  }

  /** Copies containers instead of changing them, so that the agent's own data keeps its proxies. */
  function unwrap(root: unknown): unknown {
    const copies = new Map<unknown, object>();
    const toHost = (value: unknown) => {
      if (originals.has(value as object)) return originals.get(value as object);
      const blank = emptyLike(value);
      if (!copies.has(value) && (isPlainObject(value) || !isPlainObject(blank)) && !handleKind(value as object))
        copies.set(value, blank);
      return copies.get(value) ?? value;
    };
    const result = toHost(root);
    for (const [from, to] of copies) {
      markAgentMade(to);
      if (to instanceof Map) for (const [key, value] of from as typeof to) to.set(toHost(key), toHost(value));
      else if (to instanceof Set) for (const value of from as typeof to) to.add(toHost(value));
      else for (const [key, value] of Object.entries(from as object)) define(to, key, toHost(value));
    }
    return result;
  }

  return { wrap, unwrap };
}
