import { types } from "node:util";
import { GETTER, ownValue } from "./inspect-short.js";
import { isObject } from "./kinds.js";

export type OwnMember = readonly [key: string, value: unknown];

const MAX_PROBED_KEYS = 100;
/** Listing the keys of a large table takes long, so it is done once. */
const largeDataObjects = new WeakSet<object>();

/** As `ownValue`, except for a module: compilers and test runners turn its exports into getters. */
export function memberValue(object: object, key: string): unknown {
  const value = ownValue(object, key);
  if (value !== GETTER) return value;
  const isModule = Object.hasOwn(object, "__esModule") || ownValue(object, Symbol.toStringTag) === "Module";
  return isModule ? Reflect.get(object, key) : value;
}

/**
 * The members of an object that holds functions or objects that do, as tools are held. For anything else there are
 * none, which the first hundred members decide. No getter and no trap runs.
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
