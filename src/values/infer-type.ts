import { descriptionOf } from "./describe.js";
import { handleKind } from "./handles.js";
import { isImage } from "./image.js";
import { GETTER, keyText, ownValue, shownKeys } from "./inspect-short.js";
import { className, isObject, isPlainObject } from "./kinds.js";
import { cached } from "./once.js";
import type { PropertyFilter } from "./preview-context.js";

const MAX_SAMPLES = 64;
const MAX_FIELDS = 40;
const WHOLE_ROWS = 4;
const MAX_DEPTH = 4;

/** Up to `count` elements: half from the start of the array, and half spread evenly over the rest. */
export function sampleOf(array: readonly unknown[], count: number): unknown[] {
  const taken = Math.min(count, array.length);
  const half = Math.floor(taken / 2);
  const position = (nth: number) =>
    nth < half ? nth : half + Math.ceil(((nth - half + 1) * (array.length - half)) / (taken - half)) - 1;
  return Array.from({ length: taken }, (_, nth) => ownValue(array, position(nth)));
}

export function kindOf(value: unknown): string {
  if (value === GETTER) return "unknown";
  if (!isObject(value)) return value === null ? "null" : typeof value;
  return handleKind(value) ?? (typeof value === "function" ? "function" : className(value));
}

/** A TypeScript type that covers a bounded sample of the values. */
export function inferType(values: readonly unknown[], hides: PropertyFilter | undefined, depth = 0): string {
  const members = new Set<string>();
  const arrays: unknown[][] = [];
  const records: Record<string, unknown>[] = [];
  for (const value of values) {
    const expands = depth < MAX_DEPTH && descriptionOf(value) === undefined;
    if (isImage(value)) members.add("Image");
    else if (expands && Array.isArray(value)) arrays.push(value);
    else if (expands && isPlainObject(value) && !handleKind(value)) records.push(value);
    else members.add(kindOf(value));
  }
  const compound: string[] = [];
  if (arrays.length > 0) {
    const elements = arrays.flatMap((array) => sampleOf(array, Math.ceil(MAX_SAMPLES / arrays.length)));
    // That may be one cell of each row of a table, so a few rows are read across all their columns.
    const rows = arrays.length > 1 ? (sampleOf(arrays, WHOLE_ROWS) as unknown[][]) : [];
    elements.push(...rows.flatMap((row) => sampleOf(row, MAX_FIELDS)));
    compound.push(`Array<${inferType(elements, hides, depth + 1)}>`);
  }
  if (records.length > 0) compound.push(recordType(records, hides, depth));
  return [...compound, ...members].join(" | ") || "unknown";
}

function recordType(records: readonly object[], hides: PropertyFilter | undefined, depth: number): string {
  const fields = new Map<string, unknown[]>();
  for (const record of records) {
    for (const key of shownKeys(record, hides)) {
      cached(fields, key, () => []).push(ownValue(record, key));
      if (fields.size <= MAX_FIELDS) continue;
      return `Record<string, ${inferType([...fields.values()].flat().slice(0, MAX_SAMPLES), hides, depth + 1)}>`;
    }
  }
  const written = [...fields].map(
    ([key, found]) =>
      `${keyText(key)}${found.length < records.length ? "?" : ""}: ${inferType(found, hides, depth + 1)}`,
  );
  return `{${written.join(", ")}}`;
}
