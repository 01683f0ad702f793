import { types } from "node:util";
import { detailReader } from "../../core/failure-details.js";
import { ownValue } from "../../values/inspect-short.js";
import { nodeGlobal } from "../../values/realm.js";
import { define } from "../channel/wire.js";

// Property access that never leads agent code to a built-in prototype. Built-ins are recognized by their structure,
// not their identity, so that the rules also hold for objects from another realm, such as a test runner's.

/** Stands for a property that an object lacks, or has only from a built-in prototype. */
export const ABSENT = Symbol("absent");

/** The guest has its own prototypes for these. The methods of other built-in classes are exported like any method. */
const CORE_CLASS = /^(Object|Array|Map|Set|Promise|Iterator|\w*Function|\w*Error)$/;
const FUNCTION_INTERNALS: readonly PropertyKey[] = ["prototype", "caller", "arguments"];
const LEADS_TO_PROTOTYPES = /^(constructor|prototype|caller|arguments|__proto__|__(lookup|define)[GS]etter__)$/;

const isNative = (fn: object) => /\{\s*\[native code\]\s*\}$/.test(Function.prototype.toString.call(fn).slice(-40));
const nativeName = (value: unknown) => {
  const name = typeof value === "function" && !types.isProxy(value) && ownValue(value, "name");
  return typeof name === "string" && isNative(value as object) ? name : "";
};

const coreVerdicts = new WeakMap<object, boolean>();

/** Whether the walk along a prototype chain stops before this object. */
function isCorePrototype(holder: object): boolean {
  let verdict = coreVerdicts.get(holder);
  if (verdict === undefined) {
    const native = typeof holder === "function" && isNative(holder);
    verdict = !types.isProxy(holder) && (native || CORE_CLASS.test(nativeName(ownValue(holder, "constructor"))));
    coreVerdicts.set(holder, verdict);
  }
  return verdict;
}

const HOST_GLOBALS: readonly object[] = [process, globalThis, nodeGlobal.process, nodeGlobal];

/** Whether an object would give away the whole host: `process`, `globalThis`, a compiler of code or a prototype. */
export function exposesHost(object: object): boolean {
  if (typeof object === "function") {
    const name = ownValue(object, "name");
    const compiles = typeof name === "string" && /^(eval|(Async)?(Generator)?Function)$/.test(name) && isNative(object);
    if (compiles) return true;
  } else if (HOST_GLOBALS.includes(object)) return true;
  if (!Object.hasOwn(object, "constructor")) return false;
  const ownerClass = ownValue(object, "constructor");
  return Object(ownerClass) === ownerClass && ownValue(ownerClass as object, "prototype") === object;
}

const CORE_METHODS = new Set(
  [Object, Function, Array, Map, Set, Promise, Error].flatMap(({ prototype }) =>
    Reflect.ownKeys(prototype).map((key) => ownValue(prototype, key)),
  ),
);

/** A proxy has no chain to walk, so it is asked, and its answer is filtered. */
function throughProxy(object: object, key: PropertyKey): PropertyDescriptor | undefined {
  if (typeof key === "string" && LEADS_TO_PROTOTYPES.test(key)) return undefined;
  return {
    get() {
      const value = Reflect.get(object, key);
      return value === undefined || (typeof value === "function" && CORE_METHODS.has(value)) ? ABSENT : value;
    },
  };
}

/** An ordinary array, whose methods and elements run no code of the user's. */
export const isList = (value: unknown): value is unknown[] =>
  Array.isArray(value) && !types.isProxy(value) && Object.getPrototypeOf(value) === Array.prototype;

export const hasWellKnownSymbol = (object: object): boolean =>
  Symbol.iterator in object ||
  Symbol.asyncIterator in object ||
  Symbol.toPrimitive in object ||
  Symbol.toStringTag in object;

/** The values of an object that has exactly these own keys, in this order, all enumerable and none a getter. */
export function dataFields(object: object, keys: readonly string[]): unknown[] | undefined {
  const names = Object.getOwnPropertyNames(object);
  if (names.length !== keys.length) return undefined;
  const values: unknown[] = names;
  for (let at = 0; at < keys.length; at++) {
    const found = names[at] === keys[at] ? Object.getOwnPropertyDescriptor(object, names[at] as string) : undefined;
    if (!found?.enumerable || !("value" in found)) return undefined;
    values[at] = found.value;
  }
  return values;
}

export const isFunctionInternal = (object: object, key: PropertyKey): boolean =>
  typeof object === "function" && FUNCTION_INTERNALS.includes(key);

/** The property that agent code finds under a key. A getter in the result may return `ABSENT`. */
export function lookUp(object: object, key: PropertyKey): PropertyDescriptor | undefined {
  if (isFunctionInternal(object, key) || detailReader(object, key) === "host") return undefined;
  let holder: object | null = object;
  for (; holder && (holder === object || !isCorePrototype(holder)); holder = Object.getPrototypeOf(holder)) {
    if (types.isProxy(holder)) return throughProxy(object, key);
    const found = Object.getOwnPropertyDescriptor(holder, key);
    if (found) return holder !== object && key === "constructor" ? undefined : found;
  }
  return undefined;
}

/** Assigns as strict code does, except that no key leads to a prototype. */
export function assign(object: object, key: PropertyKey, value: unknown): boolean {
  const guarded = typeof key === "string" && LEADS_TO_PROTOTYPES.test(key);
  if (!guarded) return Reflect.set(object, key, value);
  if (types.isProxy(object)) return false;
  return define(object, key, value);
}

/** Whether `method` is a static member of `owner`. Other methods must not get a shared host function as `this`. */
export function isOwnStatic(owner: object, method: object): boolean {
  let holder: object | null = owner;
  for (; holder && (holder === owner || !isCorePrototype(holder)); holder = Object.getPrototypeOf(holder)) {
    const level = holder;
    if (types.isProxy(level) || Reflect.ownKeys(level).some((key) => ownValue(level, key) === method)) return true;
  }
  return false;
}
