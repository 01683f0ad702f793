import { types } from "node:util";
import { markAgentMade } from "../../values/agent-code.js";
import { handleKind } from "../../values/handles.js";
import { findProperty, isObject, isPlainObject } from "../../values/kinds.js";
import type { CallbackGuard } from "../callbacks.js";
import { define } from "../wire.js";
import { type AllowList, refusal } from "./allow-list.js";

/** The `properties` policy for REPLs that have no membrane. It stops accidents, not attacks. */
interface Guard {
  /** A host value as agent code may see it. */
  wrap(value: unknown): unknown;
  /** An agent's value for the host, with the real objects back in it. */
  unwrap(value: unknown): unknown;
}

type Callable = (...args: unknown[]) => unknown;

const NO_GUARD: Guard = { wrap: (value) => value, unwrap: (value) => value };
const BUILT_IN_PROTOTYPES: readonly object[] = [Object, Function, Array, Map, Set].map((type) => type.prototype);

const isLeaf = (object: object) =>
  object instanceof Date || object instanceof RegExp || object instanceof Error || ArrayBuffer.isView(object);

/** Only what the user's own objects and classes define falls under the policy. */
function isUsers(object: object, key: PropertyKey): key is string {
  if (typeof key !== "string" || key === "constructor") return false;
  if (Array.isArray(object) && /^(\d+|length)$/.test(key)) return false;
  if (typeof object === "function" && /^(name|length|prototype)$/.test(key)) return false;
  let holder: object | null = object;
  while (holder && !Object.hasOwn(holder, key)) holder = Object.getPrototypeOf(holder);
  return holder !== null && !BUILT_IN_PROTOTYPES.includes(holder);
}

export function propertyGuard(properties: AllowList | undefined, callbacks: CallbackGuard): Guard {
  if (!properties) return NO_GUARD;
  const guarded = new WeakMap<object, object>();
  const originals = new WeakMap<object, object>();
  const hidden = (object: object, key: PropertyKey) => isUsers(object, key) && !properties.allows(key);
  const check = (object: object, key: PropertyKey, writing = false) => {
    const adding = writing && typeof key === "string" && !Array.isArray(object) && !properties.allows(key);
    if (adding || hidden(object, key)) throw refusal("Using the property", String(key), properties);
  };

  /** A callback gets host objects too. */
  function forHost(value: unknown): unknown {
    if (typeof value !== "function" || originals.has(value)) return unwrap(value);
    const callback = (...args: unknown[]): unknown => callbacks.call(callback, () => unwrap(value(...args.map(wrap))));
    return callback;
  }

  function proxyFor(object: object): object {
    // With a target of its own, the proxy is free to hide what a frozen object has.
    const target = typeof object === "function" ? proxyFor.bind(undefined) : Array.isArray(object) ? [] : {};
    return new Proxy(target, {
      get(_, key) {
        check(object, key);
        const value = Reflect.get(object, key);
        const generic = key === "constructor" || (Array.isArray(object) && value === Reflect.get(Array.prototype, key));
        return generic ? value : wrap(value);
      },
      set(_, key, value) {
        check(object, key, true);
        return Reflect.set(object, key, unwrap(value));
      },
      deleteProperty(_, key) {
        check(object, key);
        return Reflect.deleteProperty(object, key);
      },
      has: (_, key) => key in object && !hidden(object, key),
      ownKeys: () => Reflect.ownKeys(object).filter((key) => !hidden(object, key)),
      getOwnPropertyDescriptor(_, key) {
        const found = hidden(object, key) ? undefined : Reflect.getOwnPropertyDescriptor(object, key);
        if (!found || (Array.isArray(object) && key === "length")) return found && { ...found, writable: true };
        return { value: wrap(found.value), writable: true, enumerable: found.enumerable, configurable: true };
      },
      getPrototypeOf: () => Object.getPrototypeOf(object),
      apply: (_, self, args) => wrap(Reflect.apply(object as Callable, originals.get(self) ?? self, args.map(forHost))),
      construct: (_, args) => wrap(Reflect.construct(object as Callable, args.map(forHost))) as object,
    });
  }

  function* wrapEach(items: Iterable<unknown>) {
    for (const item of items) yield wrap(item);
  }

  async function* wrapEachAwaited(items: AsyncIterable<unknown>) {
    for await (const item of items) yield wrap(item);
  }

  function wrap(value: unknown): unknown {
    if (!isObject(value) || originals.has(value) || isLeaf(value) || handleKind(value)) return value;
    if (types.isPromise(value)) return value.then(wrap);
    if (findProperty(value, "next") && Symbol.iterator in value) return wrapEach(value as Iterable<unknown>);
    if (findProperty(value, "next") && Symbol.asyncIterator in value)
      return wrapEachAwaited(value as AsyncIterable<unknown>);
    const proxy = guarded.get(value) ?? proxyFor(value);
    guarded.set(value, proxy);
    originals.set(proxy, value);
    return proxy;
  }

  /** Data that holds guarded objects is copied, so that the agent's own stays guarded. */
  function unwrap(root: unknown): unknown {
    const copies = new Map<unknown, object>();
    const real = (value: unknown) => {
      if (originals.has(value as object)) return originals.get(value as object);
      const blank = Array.isArray(value)
        ? []
        : value instanceof Map
          ? new Map()
          : value instanceof Set
            ? new Set()
            : {};
      if (!copies.has(value) && (isPlainObject(value) || !isPlainObject(blank)) && !handleKind(value as object))
        copies.set(value, blank);
      return copies.get(value) ?? value;
    };
    const result = real(root);
    for (const [from, to] of copies) {
      markAgentMade(to);
      if (to instanceof Map) for (const [key, value] of from as typeof to) to.set(real(key), real(value));
      else if (to instanceof Set) for (const value of from as typeof to) to.add(real(value));
      else for (const [key, value] of Object.entries(from as object)) define(to, key, real(value));
    }
    return result;
  }

  return { wrap, unwrap };
}
