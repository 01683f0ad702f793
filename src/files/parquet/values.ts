// Turns what the Parquet decoder gives into the values that the other formats give.
import type { SchemaElement, SchemaTree } from "hyparquet";
import { isListLike, isMapLike } from "hyparquet/src/schema.js";
import { quoted } from "../parsed-input.js";
import { clockText } from "../table/clock-text.js";

type LeafConverter = (value: unknown, element: SchemaElement) => unknown;

const DIGITS_BY_UNIT = { MILLIS: 3, MICROS: 6, NANOS: 9 };
/** The decoder is not told of these: it would round a decimal, refuse an interval, and write a key in local time. */
const OWN_TYPES = ["DECIMAL", "INTERVAL", "MAP"];

export const schemaForDecoder = (schema: readonly SchemaElement[]): SchemaElement[] =>
  schema.map((element) => {
    if (element.converted_type === "ENUM") return { ...element, converted_type: "UTF8" };
    return OWN_TYPES.includes(element.converted_type ?? "") ? { ...element, converted_type: undefined } : element;
  });

const keyText = (key: unknown) =>
  key instanceof Date ? key.toISOString() : typeof key === "string" ? key : JSON.stringify(key);

/** Copies a cell, and converts each value in its lists, maps and structs. */
function mapLeaves(node: SchemaTree, value: unknown, convert: LeafConverter, isItem = false): unknown {
  const { element, children } = node;
  if (value === null || value === undefined) return null;
  if (element.repetition_type === "REPEATED" && !isItem) {
    return (value as unknown[]).map((item) => mapLeaves(node, item, convert, true));
  }
  const [first] = children;
  if (!first || element.logical_type?.type === "VARIANT") return convert(value, element);
  if (isListLike(node)) {
    const [inner] = first.children;
    return (value as unknown[]).map((item) => mapLeaves(inner ?? first, item, convert, !inner));
  }
  const fieldOf = (child: SchemaTree) => mapLeaves(child, Reflect.get(value as object, child.element.name), convert);
  if (!isMapLike(node)) return Object.fromEntries(children.map((child) => [child.element.name, fieldOf(child)]));
  const entries = (fieldOf(first) as Record<string, unknown>[]).map((entry) =>
    first.children.map((child) => entry[child.element.name]),
  );
  return Object.fromEntries(entries.map(([key, item]) => [keyText(key), item]));
}

/** A decimal is stored without its point: as an integer, or as the big-endian bytes of one. */
function decimalText(stored: unknown, scale: number): string {
  const integer =
    stored instanceof Uint8Array
      ? BigInt.asIntN(stored.length * 8, BigInt(`0x0${Buffer.from(stored).toString("hex")}`))
      : BigInt(stored as number | bigint);
  const digits = String(integer < 0n ? -integer : integer).padStart(scale + 1, "0");
  const point = digits.length - scale;
  return `${integer < 0n ? "-" : ""}${digits.slice(0, point)}.${digits.slice(point)}`.replace(/\.?0*$/, "");
}

/** Whether the number prints with the same digits as its text. */
function isExact(text: string): boolean {
  const number = Number(text);
  const digitsOf = (written: string) => written.replace(/e.*|\D/g, "").replace(/^0+/, "");
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER && digitsOf(String(number)) === digitsOf(text);
}

function timeDigitsOf({ logical_type: logical, converted_type: converted }: SchemaElement): number | undefined {
  if (logical?.type === "TIME") return DIGITS_BY_UNIT[logical.unit];
  return converted === "TIME_MILLIS" ? 3 : converted === "TIME_MICROS" ? 6 : undefined;
}

function otherValue(value: unknown, element: SchemaElement): unknown {
  // The rows that share an entry of a dictionary must not share an object.
  if (value instanceof Date) return new Date(value);
  if (!(value instanceof Uint8Array)) return value;
  if (element.converted_type !== "INTERVAL") return value.slice();
  const part = (at: number) => Buffer.from(value).readUInt32LE(at * 4);
  return { months: part(0), days: part(1), milliseconds: part(2) };
}

/**
 * Converts one column. A field of 64-bit integers or decimals becomes numbers, or text if any of them would change.
 * `onSize` is told the length of each text and binary value.
 */
export function columnValues(node: SchemaTree, cells: unknown[], onSize: (bytes: number) => void, notes: string[]) {
  const inexact = new Map<SchemaElement, string>();
  let hasInvalidDate = false;
  const convert: LeafConverter = (value, element) => {
    if (value instanceof Date && Number.isNaN(value.getTime())) {
      hasInvalidDate = true;
      return null;
    }
    const timeDigits = timeDigitsOf(element);
    if (timeDigits) return clockText(BigInt(value as number | bigint), timeDigits);
    const isDecimal = element.converted_type === "DECIMAL";
    if (!isDecimal && typeof value !== "bigint") return otherValue(value, element);
    if (!isDecimal && Number.isSafeInteger(Number(value)) && !inexact.has(element)) return Number(value);
    const text = isDecimal ? decimalText(value, element.scale ?? 0) : String(value);
    if (!inexact.has(element) && !isExact(text)) inexact.set(element, text);
    return inexact.has(element) ? text : Number(text);
  };
  const measureAndConvert: LeafConverter = (value, element) => {
    if (typeof value === "string" || value instanceof Uint8Array) onSize(value.length);
    return convert(value, element);
  };
  const values = cells.map((cell) => mapLeaves(node, cell, measureAndConvert));
  if (hasInvalidDate)
    notes.push(`gave null for dates in column ${quoted(node.element.name)} that are infinite or out of range`);
  for (const [{ name }, text] of inexact) {
    const field = node.children.length > 0 ? `${quoted(name)} in ` : "";
    notes.push(`${field}column ${quoted(node.element.name)} is text, since ${quoted(text)} has too many digits`);
  }
  // The values before the first inexact one were made numbers.
  return inexact.size > 0 ? cells.map((cell) => mapLeaves(node, cell, convert)) : values;
}
