import { formatCount } from "../text.js";
import { describeMismatches, expectedText, type PathStep, SchemaMismatch } from "./mismatch.js";
import { isRecord } from "./type-match.js";

export interface Room {
  readonly values: number;
  readonly depth: number;
  /** How many characters all the keys and strings may have. */
  readonly chars?: number;
}

/**
 * Copies JSON data, leaving out undefined properties, and throws `Unfit` at anything else. The validator
 * writes on its schemas, throws at `undefined` and takes NaN and a Date for data, so it sees only such copies.
 */
export function jsonCopy(root: unknown, room: Room): { copy: unknown; values: number } {
  const path: PathStep[] = [];
  const holders = new Set<unknown>();
  const { chars: maxChars = Infinity } = room;
  let [values, chars] = [0, 0];

  function refuse(message: string): never {
    throw new SchemaMismatch(describeMismatches([{ path, message }]));
  }

  function inside(step: string | number, value: unknown): unknown {
    if (typeof step === "string") chars += step.length;
    path.push(step);
    const copied = copy(value);
    path.pop();
    return copied;
  }

  function copy(value: unknown): unknown {
    if (typeof value === "string") chars += value.length;
    if (++values > room.values) throw new SchemaMismatch(`it holds over ${formatCount(room.values)} values`);
    if (chars > maxChars) throw new SchemaMismatch(`it is over ${formatCount(maxChars)} characters`);
    if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value))
      return value;
    if (!Array.isArray(value) && !isRecord(value)) refuse(expectedText("JSON data", value));
    if (holders.has(value)) refuse("expected JSON data, found a value that contains itself");
    if (path.length >= room.depth) throw new SchemaMismatch(`it is nested more than ${room.depth} deep`);
    holders.add(value);
    const copied = Array.isArray(value) ? copyArray(value) : copyRecord(value);
    holders.delete(value);
    return copied;
  }

  function copyArray(array: unknown[]): unknown[] {
    const copied: unknown[] = [];
    for (let at = 0; at < array.length; at++) copied.push(inside(at, array[at]));
    return copied;
  }

  function copyRecord(record: Record<string, unknown>): object {
    const entries = Object.entries(record);
    const defined = entries.filter(([, held]) => held !== undefined);
    values += entries.length - defined.length;
    return Object.fromEntries(defined.map(([key, held]) => [key, inside(key, held)]));
  }

  return { copy: copy(root), values };
}
