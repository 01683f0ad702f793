// Finds the copies that a host function has left where agent code can reach them, as `cart.add(line)` does. Sharing
// those grants nothing new. The search runs none of the user's code, and its time does not grow with the host's data.
import { types } from "node:util";
import { ownValue, sizeOf } from "../../values/inspect-short.js";
import { isObject } from "../../values/kinds.js";
import { membersOf } from "../../values/plain-data.js";
import { type AccessPolicy, opaqueKind } from "./access-policy.js";

interface KeptSearch {
  /** The host objects that the call was given, its `this` included. */
  readonly holders: readonly object[];
  readonly copies: ReadonlyMap<unknown, unknown>;
  /** The call's arguments and its result. With their fields, they are tried as keys. */
  readonly values: readonly unknown[];
  readonly policy: AccessPolicy;
}

/** How many members a search for a call's copies looks at: a few, and more for each copy. */
export const maxSearched = (copies: number): number => 256 + 8 * copies;

/** A larger collection is searched only at its ends, or by key. */
const MAX_WHOLE = 32;
const END_ELEMENTS = 2;
/** Listing the keys of these is slow, and every call would do it again. */
const largeRecords = new WeakSet<object>();

function keysToTry({ values, copies }: KeptSearch): Set<unknown> {
  const keys = new Set(values);
  for (const copy of copies.keys() as Iterable<object>) {
    keys.add(copy);
    if (!ArrayBuffer.isView(copy)) for (const [, field] of membersOf(copy, MAX_WHOLE)) keys.add(field);
  }
  return keys;
}

function* elementsToSearch(list: readonly unknown[], added: number): Generator<unknown> {
  const reach = list.length <= MAX_WHOLE ? MAX_WHOLE : END_ELEMENTS + added;
  for (let at = list.length - 1; at >= Math.max(list.length - reach, 0); at--) yield ownValue(list, at);
  for (let at = 0; at < Math.min(reach, list.length - reach); at++) yield ownValue(list, at);
}

function* entriesToSearch(collection: object, keys: () => Set<unknown>): Generator<unknown> {
  const isMap = types.isMap(collection);
  if (sizeOf(collection) <= MAX_WHOLE) for (const [, member] of membersOf(collection)) yield member;
  else {
    for (const key of keys()) {
      if (!(isMap ? Map : Set).prototype.has.call(collection as never, key)) continue;
      yield key;
      if (isMap) yield Map.prototype.get.call(collection, key);
    }
  }
}

function* fieldsToSearch(record: object, keys: () => Set<unknown>, policy: AccessPolicy): Generator<unknown> {
  const names = largeRecords.has(record) ? undefined : Object.keys(record);
  if (names && names.length > 2 * MAX_WHOLE) largeRecords.add(record);
  for (const key of names && !largeRecords.has(record) ? names : keys()) {
    const isName = typeof key === "string" || typeof key === "number";
    if (isName && Object.hasOwn(record, key) && !policy.hides(record, String(key))) yield ownValue(record, key);
  }
}

/** The outermost copies that are in the holders, in fields that agent code can read and change. */
export function keptCopies(search: KeptSearch): object[] {
  const { holders, copies, policy } = search;
  const kept: object[] = [];
  let tried: Set<unknown> | undefined;
  const keys = () => (tried ??= keysToTry(search));
  let left = maxSearched(copies.size);
  const seen = new Set(holders);
  for (const object of seen) {
    if (copies.has(object)) {
      kept.push(object);
      continue;
    }
    if (left <= 0 || typeof object === "function" || types.isProxy(object) || ArrayBuffer.isView(object)) continue;
    if (opaqueKind(object) || policy.isUnreachable(object) || policy.isReadonly(object)) continue;
    let members: Iterable<unknown>;
    if (Array.isArray(object)) members = elementsToSearch(object, copies.size);
    else if (types.isMap(object) || types.isSet(object)) members = entriesToSearch(object, keys);
    else members = fieldsToSearch(object, keys, policy);
    for (const member of members) {
      left--;
      if (isObject(member)) seen.add(member);
    }
  }
  return kept;
}
