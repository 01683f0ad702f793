import { types } from "node:util";
import { GETTER, ownValue } from "./inspect-short.js";
import { isObject } from "./kinds.js";
import { cached } from "./once.js";

export type OwnMember = readonly [key: string, value: unknown];

const MAX_PROBED_KEYS = 100;
/** Large objects found to hold no functions. Listing their keys is slow, so the finding is cached. */
const largeDataObjects = new WeakSet<object>();
const namespaces = new WeakMap<object, boolean>();

/** Like `ownValue`, but runs a module's getters, since compilers and test runners turn exports into getters. */
export function memberValue(object: object, key: string): unknown {
  const value = ownValue(object, key);
  if (value !== GETTER) return value;
  const isModule = Object.hasOwn(object, "__esModule") || ownValue(object, Symbol.toStringTag) === "Module";
  return isModule || cached(namespaces, object, () => isBundledNamespace(object)) ? Reflect.get(object, key) : value;
}

/** What esbuild and Bun make of `import * as name`. It has no mark, but each member is a getter of one variable. */
function isBundledNamespace(object: object): boolean {
  const getters = Object.keys(object).map((key) => Object.getOwnPropertyDescriptor(object, key)?.get);
  const readsVariable = (get: unknown) =>
    typeof get === "function" && /^\(\) ?=> ?[\w$]+$/.test(Function.prototype.toString.call(get));
  return getters.every(readsVariable) && getters.some((get) => typeof get?.() === "function");
}

/**
 * The members of an object that holds functions or tools, directly or one level down. Returns none for other values,
 * judging by the first `MAX_PROBED_KEYS` keys. No proxy trap runs, and no getter except a module's.
 */
export function ownMembers(value: unknown, nested = false): OwnMember[] {
  if (!isObject(value) || typeof value === "function" || types.isProxy(value) || largeDataObjects.has(value)) return [];
  if (Array.isArray(value) || ArrayBuffer.isView(value) || types.isStringObject(value)) return [];
  try {
    return membersIfHolder(value, nested);
  } catch {
    // A module that is still loading throws when an export is read.
    return [];
  }
}

function membersIfHolder(value: object, nested: boolean): OwnMember[] {
  const keys = Object.keys(value);
  const isCallableMember = (key: string) => {
    const member = memberValue(value, key);
    return typeof member === "function" || (!nested && ownMembers(member, true).length > 0) || isToolLike(member);
  };
  if (keys.slice(0, MAX_PROBED_KEYS).some(isCallableMember)) return keys.map((key) => [key, memberValue(value, key)]);
  if (keys.length > 10 * MAX_PROBED_KEYS) largeDataObjects.add(value);
  return [];
}

const isToolLike = (value: unknown) => isObject(value) && !types.isProxy(value) && Object.hasOwn(value, "execute");
