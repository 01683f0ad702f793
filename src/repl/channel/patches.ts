// Finds and applies the changes to a replica. This file also runs inside the sandbox.

import { isDate, isRegExp } from "../../values/realm.js";
import { base64, define } from "./wire.js";

/**
 * The changes to one object. `entries` holds keys and values in turn; for binary data, offsets and base64. A key that
 * has moved to the end is in both lists. Only the patch of an array has a length.
 */
export interface Patch {
  readonly removed: readonly unknown[];
  readonly entries: readonly unknown[];
  readonly length?: number;
}

type Fields = Record<string, unknown>;
type Collection = Map<unknown, unknown>;

const { getPrototypeOf, hasOwn, is, keys, prototype: RECORD } = Object;
const { getTime, setTime } = Date.prototype;
/** An array with more holes than this is sparse, and is walked by its keys. */
const MAX_HOLES = 1024;
/** Changed bytes that are closer together than this many words go in one entry. */
const MAX_GAP_WORDS = 4;
const INDEX = /^(0|[1-9]\d{0,8})$/;

export const isBinary = (value: unknown): value is ArrayBuffer | ArrayBufferView =>
  ArrayBuffer.isView(value) || value instanceof ArrayBuffer;

/** A date, a regular expression or binary data: an object that can change, and holds no other. */
export const isLeaf = (value: unknown): boolean => isDate(value) || isRegExp(value) || isBinary(value);

const bytesOf = (data: ArrayBuffer | ArrayBufferView) =>
  ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);

/** What can change in an object that is no collection. */
function fieldsOf(object: object): Fields {
  if (isDate(object)) return { time: getTime.call(object) };
  if (isRegExp(object)) return { lastIndex: object.lastIndex };
  return object instanceof Error
    ? { name: object.name, message: object.message, ...(object as object) }
    : (object as Fields);
}

/** A shallow copy to compare the object with later: an array, a map, a set, bytes or a record. */
export function shadowOf(object: object): object {
  if (getPrototypeOf(object) === RECORD) return { ...object };
  if (Array.isArray(object)) return object.slice();
  if (object instanceof Map) return new Map(object);
  if (object instanceof Set) return new Set(object);
  return isBinary(object) ? bytesOf(object).slice() : { ...fieldsOf(object) };
}

export function emptyShadow(like: object): object {
  if (Array.isArray(like)) return [];
  if (like instanceof Map) return new Map();
  if (like instanceof Set) return new Set();
  return {};
}

/** About how long a comparison takes, in elements of an array. */
export function scanCost(shadow: object): number {
  if (getPrototypeOf(shadow) === RECORD) return 32 + 4 * keys(shadow).length;
  if (Array.isArray(shadow)) return 32 + shadow.length;
  return shadow instanceof Uint8Array ? 64 + shadow.length / 2 : 64 + 8 * (shadow as Collection).size;
}

/** The keys and values of a shadow that may be objects. */
export function shadowMembers(shadow: object): Iterable<unknown> {
  if (shadow instanceof Set) return shadow;
  if (shadow instanceof Map) return [...shadow.keys(), ...shadow.values()];
  return shadow instanceof Uint8Array ? [] : Object.values(shadow);
}

const indexesOf = (list: readonly unknown[]) => keys(list).map(Number);

function diffLists(before: readonly unknown[], now: readonly unknown[]): Patch | undefined {
  const { length } = now;
  const removed: number[] = [];
  const entries: unknown[] = [];
  let holes = 0;
  function compare(at: number): void {
    if (at in now) {
      if (!is(now[at], before[at]) || !(at in before)) entries.push(at, now[at]);
    } else if (at in before) removed.push(at);
    else holes++;
  }
  let at = 0;
  for (; at < length; at++) {
    const value = now[at];
    if (value === before[at] && value) continue;
    if (holes > MAX_HOLES) break;
    compare(at);
  }
  if (at < length) {
    for (const index of new Set([...indexesOf(before), ...indexesOf(now)])) {
      if (index >= at && index < length) compare(index);
    }
  }
  return length !== before.length || removed.length + entries.length > 0 ? { removed, entries, length } : undefined;
}

function diffBytes(before: Uint8Array, now: Uint8Array): Patch | undefined {
  // The buffer was resized or transferred.
  if (now.length !== before.length) throw new TypeError("Binary data that is shared with the host changed its size.");
  const entries: unknown[] = [];
  const words = before.length >> 2;
  const was = new Int32Array(before.buffer, 0, words);
  const aligned = now.byteOffset % 4 === 0 ? now : now.slice();
  const current = new Int32Array(aligned.buffer, aligned.byteOffset, words);
  function add(from: number, to: number): void {
    // Bytes that did not change are left out at both ends, since the other side may have changed them.
    let [start, end] = [from, to];
    while (start < end && before[start] === now[start]) start++;
    while (start < end && before[end - 1] === now[end - 1]) end--;
    if (start < end) entries.push(start, base64.encode(now.subarray(start, end)));
  }
  for (let at = 0; at < words; at++) {
    if (was[at] === current[at]) continue;
    const first = at;
    for (let last = at; at < words && at - last <= MAX_GAP_WORDS; at++) if (was[at] !== current[at]) last = at;
    add(4 * first, 4 * at--);
  }
  add(4 * words, now.length);
  return entries.length > 0 ? { removed: [], entries } : undefined;
}

/** Records, maps and sets. The keys that are still in their old order stay, and all others are added at the end. */
function diffKeyed(before: object, now: object): Patch | undefined {
  const isMap = before instanceof Map;
  const isRecord = !isMap && !(before instanceof Set);
  const oldKeys: unknown[] = isRecord ? keys(before) : [...(before as Collection).keys()];
  const newKeys: unknown[] = isRecord ? keys(now) : [...(now as Collection).keys()];
  const removed = [];
  const entries = [];
  let next = 0;
  for (let at = 0; at < newKeys.length; at++) {
    const key = newKeys[at] as string;
    const value = isRecord ? (now as Fields)[key] : !isMap || (now as Collection).get(key);
    // A record sorts its numeric keys itself, so a new one says nothing about the order of the rest.
    if (key !== oldKeys[next] && !(isRecord && !hasOwn(before, key) && INDEX.test(key))) {
      while (next < oldKeys.length && !is(key, oldKeys[next])) removed[removed.length] = oldKeys[next++];
    }
    if (next < oldKeys.length && (key === oldKeys[next] || is(key, oldKeys[next]))) {
      next++;
      const old = isRecord ? (before as Fields)[key] : !isMap || (before as Collection).get(key);
      if ((value === old && value) || is(value, old)) continue;
    }
    entries.push(key, value);
  }
  while (next < oldKeys.length) removed[removed.length] = oldKeys[next++];
  return removed.length + entries.length > 0 ? { removed, entries } : undefined;
}

/** A quick test for the commonest case. False decides nothing. */
function isUnchangedRecord(before: Fields, now: Fields): boolean {
  const oldKeys = keys(before);
  const newKeys = keys(now);
  for (let at = 0; at < oldKeys.length; at++) {
    const key = oldKeys[at] as string;
    const value = now[key];
    if (key !== newKeys[at] || value !== before[key] || (value === 0 && !is(value, before[key]))) return false;
  }
  return oldKeys.length === newKeys.length;
}

/** How an object differs from its shadow, or undefined if it does not. */
export function diff(shadow: object, object: object): Patch | undefined {
  if (getPrototypeOf(object) === RECORD && isUnchangedRecord(shadow as Fields, object as Fields)) return undefined;
  if (Array.isArray(shadow)) return diffLists(shadow, object as unknown[]);
  if (shadow instanceof Uint8Array) return diffBytes(shadow, bytesOf(object as ArrayBuffer));
  return diffKeyed(shadow, shadow instanceof Map || shadow instanceof Set ? object : fieldsOf(object));
}

/** Returns false if the object refused, as a frozen one does. */
export function applyPatch(object: object, { removed, entries, length }: Patch): boolean {
  const isMapOrSet = object instanceof Map || object instanceof Set;
  const bytes = isBinary(object) ? bytesOf(object) : undefined;
  let done = true;
  for (const key of removed) {
    if (isMapOrSet) object.delete(key);
    else done = Reflect.deleteProperty(object, key as string) && done;
  }
  if (length !== undefined && length < (object as unknown[]).length)
    done = shorten(object as unknown[], length) && done;
  for (let at = 0; at < entries.length; at += 2) {
    const key = entries[at] as string;
    const value = entries[at + 1];
    if (bytes) bytes.set(base64.decode(String(value)), Number(key));
    else if (object instanceof Map) object.set(key, value);
    else if (object instanceof Set) object.add(key);
    else if (isDate(object)) setTime.call(object, Number(value));
    else done = (hasOwn(object, key) ? Reflect.set(object, key, value) : define(object, key, value)) && done;
  }
  if (length !== undefined && length > (object as unknown[]).length)
    done = Reflect.set(object, "length", length) && done;
  return done;
}

/** Setting the length of a sparse array in QuickJS can leave some of the elements behind. */
function shorten(list: unknown[], length: number): boolean {
  if (list.length - length > MAX_HOLES) {
    for (const at of indexesOf(list)) if (at >= length) Reflect.deleteProperty(list, at);
  } else for (let at = list.length - 1; at >= length; at--) Reflect.deleteProperty(list, at);
  return Reflect.set(list, "length", length);
}
