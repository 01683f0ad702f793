// Copies and hashes of plain data, by which one run is compared with another.
import { types } from "node:util";
import { fingerprint } from "../core/identity.js";
import { attachedParts, attachParts } from "../values/content-parts.js";
import { GETTER, ownValue } from "../values/inspect-short.js";
import { className, isObject } from "../values/kinds.js";
import { isContainer } from "../values/plain-data.js";
import { dataOf } from "../values/readonly-view.js";
import { formatCount } from "../values/text.js";

export const MAX_DEPTH = 64;
export const MAX_VALUES = 1_000_000;
/** Sums that are taken in another order agree to this many digits. */
const SIGNIFICANT_DIGITS = 12;

/** Its message begins with "holds", for the caller to put the name of the value before it. */
export class NotPlainDataError extends Error {}

function copyOfLeaf(value: object): object {
  if (types.isTypedArray(value)) return Reflect.apply(Uint8Array.prototype.slice, value, []);
  if (types.isDate(value) || types.isRegExp(value) || types.isArrayBuffer(value)) return structuredClone(value);
  throw new NotPlainDataError(
    `holds ${typeof value === "function" ? "a function" : `an instance of ${className(value)}`}`,
  );
}

interface SnapshotOptions {
  /** How many values may still be copied. Several copies can share it. */
  readonly room?: { values: number };
  convertNumber?(number: number): number;
}

/** A deep copy that later changes to the value do not reach. Throws a `NotPlainDataError` if it would not be exact. */
export function snapshot<T>(root: T, { room = { values: MAX_VALUES }, convertNumber }: SnapshotOptions = {}): T {
  function copy(given: unknown, depth: number): unknown {
    if (--room.values < 0) throw new NotPlainDataError(`holds more than ${formatCount(MAX_VALUES)} values`);
    if (depth > MAX_DEPTH) throw new NotPlainDataError(`holds itself, or more than ${MAX_DEPTH} levels`);
    if (given === GETTER) throw new NotPlainDataError("holds a getter");
    const value = dataOf(given);
    if (!isObject(value)) return convertNumber && typeof value === "number" ? convertNumber(value) : value;
    if (!isContainer(value)) return copyOfLeaf(value);
    const inner = (member: unknown) => copy(member, depth + 1);
    if (Array.isArray(value)) return Array.from(value, inner);
    if (types.isMap(value)) return new Map(Array.from(value, ([key, member]) => [inner(key), inner(member)]));
    if (types.isSet(value)) return new Set(Array.from(value, inner));
    return Object.fromEntries(Object.keys(value).map((key) => [key, inner(ownValue(value, key))]));
  }
  const copied = copy(root, 0) as T;
  const attached = attachedParts(root);
  if (attached) attachParts(copied as object, attached.parts);
  return copied;
}

const rounded = (number: number) =>
  Number.isInteger(number) ? number : Number(number.toPrecision(SIGNIFICANT_DIGITS));

/** The same for equal data, whatever the order of its keys and the rounding errors in its numbers. */
export const digestOfData = (value: unknown): string =>
  fingerprint(snapshot(value, { convertNumber: rounded })).slice(0, 16);
