// Copies and hashes data, to compare one run with another. Instances and functions are compared by identity.
import { createHash } from "node:crypto";
import { types } from "node:util";
import { attachedParts, attachParts } from "../../values/content-parts.js";
import { isObject } from "../../values/kinds.js";
import { cached } from "../../values/once.js";
import { isCollection } from "../../values/plain-data.js";
import { dataOf } from "../../values/readonly-view.js";
import { formatCount } from "../../values/text.js";
import { isCopyable } from "./objects.js";
import { atOnce, type DataWalk, MAX_DEPTH, MAX_VALUES, SLICE_VALUES } from "./slices.js";

/** Numbers are compared to this many digits, since adding the same numbers in another order changes the last few. */
const SIGNIFICANT_DIGITS = 12;

export class DataTooLargeError extends Error {
  constructor() {
    super(`its data has over ${formatCount(MAX_VALUES)} values or ${MAX_DEPTH} levels, or contains itself`);
  }
}

interface SnapshotOptions {
  /** How many values may still be copied. Several copies can share it. */
  readonly room?: { values: number };
  convertText?(text: string): string;
}

function copyOfLeaf(value: object): object {
  if (types.isTypedArray(value)) return Reflect.apply(Uint8Array.prototype.slice, value, []);
  return types.isDate(value) || types.isArrayBuffer(value) ? structuredClone(value) : value;
}

/** A deep copy that later changes to the data do not reach. Throws a `DataTooLargeError`. */
export function* copyWalk<T>(
  root: T,
  { room = { values: MAX_VALUES }, convertText }: SnapshotOptions = {},
): DataWalk<T> {
  const unfilled: [source: object, copy: object, depth: number][] = [];
  function start(given: unknown, depth: number): unknown {
    if (--room.values < 0 || depth > MAX_DEPTH) throw new DataTooLargeError();
    const value = dataOf(given);
    if (!isObject(value)) return convertText && typeof value === "string" ? convertText(value) : value;
    if (!isCopyable(value)) return copyOfLeaf(value);
    const copy = Array.isArray(value) ? [] : types.isMap(value) ? new Map() : types.isSet(value) ? new Set() : {};
    unfilled.push([value, copy, depth + 1]);
    return copy;
  }
  const copied = start(root, 0) as T;
  let steps = 0;
  for (let next = unfilled.pop(); next; next = unfilled.pop()) {
    const [source, copy, depth] = next;
    for (const [key, member] of isCollection(source) ? source.entries() : Object.entries(source)) {
      const value = start(member, depth);
      if (copy instanceof Map) copy.set(start(key, depth), value);
      else if (copy instanceof Set) copy.add(value);
      else if (key === "__proto__") Object.defineProperty(copy, key, { value, enumerable: true, writable: true });
      else Reflect.set(copy, key as PropertyKey, value);
      if (++steps % SLICE_VALUES === 0) yield;
    }
  }
  const attached = attachedParts(root);
  if (attached) attachParts(copied as object, attached.parts);
  return copied;
}

export const snapshot = <T>(root: T, options?: SnapshotOptions): T => atOnce(copyWalk(root, options));

const identities = new WeakMap<object, number>();
let identityCount = 0;

/** A number that stands for this very object, in this process. */
export const identityOf = (value: unknown): number =>
  isObject(value) ? cached(identities, value, () => ++identityCount) : 0;

function textOfLeaf(value: unknown): string {
  if (typeof value === "number")
    return `n${Number.isInteger(value) ? value : Number(value.toPrecision(SIGNIFICANT_DIGITS))}`;
  if (!isObject(value)) return `${typeof value}:${String(value)}`;
  if (types.isDate(value)) return `date:${value.getTime()}`;
  if (types.isRegExp(value) || value instanceof URL || value instanceof URLSearchParams) return `text:${value}`;
  if (value instanceof AbortSignal) return "signal";
  const bytes = types.isArrayBuffer(value) ? new Uint8Array(value) : value;
  return types.isTypedArray(bytes) ? createHash("sha256").update(bytes).digest("hex") : `object:${identityOf(value)}`;
}

/**
 * The same for equal data, whatever the order of its keys and the rounding errors in its numbers. Stored programs hold
 * such hashes, so it never changes. Throws a `DataTooLargeError`.
 */
export function* digestWalk(root: unknown): DataWalk<string> {
  const [hash, queue] = [createHash("sha256"), [root]];
  let text = "";
  for (const [at, given] of queue.entries()) {
    const value = dataOf(given);
    if (isCopyable(value)) {
      const keys = isCollection(value) ? undefined : Object.keys(value).sort();
      const members = keys?.map((key) => Reflect.get(value, key)) ?? Array.from(value as Iterable<unknown>);
      if (queue.length + members.length > 2 * MAX_VALUES) throw new DataTooLargeError();
      text += keys ? JSON.stringify(keys) : `[${members.length}]`;
      for (const member of members) queue.push(member);
    } else text += JSON.stringify(textOfLeaf(value));
    if ((at + 1) % SLICE_VALUES !== 0) continue;
    hash.update(text);
    text = "";
    yield;
  }
  return hash.update(text).digest("hex").slice(0, 16);
}

export const digestOfData = (value: unknown): string => atOnce(digestWalk(value));
