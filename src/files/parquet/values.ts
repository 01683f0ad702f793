// Turns what the Parquet decoder gives into the values that the other formats give.
import type { SchemaElement, SchemaTree } from "hyparquet";
import { isListLike, isMapLike } from "hyparquet/src/schema.js";
import { plural, quoted } from "../format.js";
import { largeNumberNotes, parseExactJson } from "../json.js";
import { clockText } from "../table/clock-text.js";
import type { ArrowType } from "./arrow-schema.js";
import { type CellConverter, variantValue } from "./variant.js";

const DIGITS_BY_UNIT = { MILLIS: 3, MICROS: 6, NANOS: 9 };
/** The decoder is not told of these: it would round a decimal, refuse an interval, and write a key in local time. */
const OWN_TYPES = ["DECIMAL", "INTERVAL", "MAP"];
/** In a VARIANT, the first bytes of a decimal of 8 and of 16 bytes. */
const LONG_DECIMAL_TAGS = [9 << 2, 10 << 2];

const isJson = ({ converted_type: converted, logical_type: logical }: SchemaElement) =>
  converted === "JSON" || logical?.type === "JSON";

export const schemaForDecoder = (schema: readonly SchemaElement[]): SchemaElement[] =>
  schema.map((element) => {
    if (element.logical_type?.type === "VARIANT") return { ...element, logical_type: undefined };
    if (element.converted_type === "ENUM" || isJson(element)) return { ...element, converted_type: "UTF8" };
    return OWN_TYPES.includes(element.converted_type ?? "") ? { ...element, converted_type: undefined } : element;
  });

const keyText = (key: unknown) =>
  key instanceof Date ? key.toISOString() : typeof key === "string" ? key : JSON.stringify(key);

/** Copies a cell, and converts each value in its lists, maps and structs. */
function mapLeaves(node: SchemaTree, value: unknown, convert: CellConverter, isItem = false): unknown {
  const { element, children } = node;
  if (value === null || value === undefined) return null;
  if (element.repetition_type === "REPEATED" && !isItem) {
    return (value as unknown[]).map((item) => mapLeaves(node, item, convert, true));
  }
  const [first] = children;
  if (!first) return convert.leaf(value, element);
  if (element.logical_type?.type === "VARIANT") return variantValue(node, value, convert);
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

/** An integer may be stored as its big-endian bytes. */
function integerOf(stored: unknown, isSigned = true): bigint {
  if (!(stored instanceof Uint8Array)) return BigInt(stored as number | bigint);
  const unsigned = BigInt(`0x0${Buffer.from(stored).toString("hex")}`);
  return isSigned ? BigInt.asIntN(stored.length * 8, unsigned) : unsigned;
}

/** A decimal is stored as an integer, without its point. */
function decimalText(integer: bigint, scale: number): string {
  const digits = String(integer < 0n ? -integer : integer).padStart(scale + 1, "0");
  const point = digits.length - scale;
  return `${integer < 0n ? "-" : ""}${digits.slice(0, point)}.${digits.slice(point)}`.replace(/\.?0*$/, "");
}

const digitsOf = (written: string) => written.replace(/e.*|\D/g, "").replace(/^0+/, "");

/** Whether the number prints with the same digits as its text. */
function isExact(text: string): boolean {
  const number = Number(text);
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER && digitsOf(String(number)) === digitsOf(text);
}

function timeDigitsOf({ logical_type: logical, converted_type: converted }: SchemaElement): number | undefined {
  if (logical?.type === "TIME") return DIGITS_BY_UNIT[logical.unit];
  return converted === "TIME_MILLIS" ? 3 : converted === "TIME_MICROS" ? 6 : undefined;
}

function intervalOf(stored: Uint8Array) {
  const part = (at: number) => Buffer.from(stored).readUInt32LE(at * 4);
  return { months: part(0), days: part(1), milliseconds: part(2) };
}

interface ColumnOptions {
  readonly arrowTypes: ReadonlyMap<SchemaElement, ArrowType | undefined> | undefined;
  /** Is told the length of each text and binary value. */
  readonly onSize: (bytes: number) => void;
}

/** Converts the values of one column, and remembers what needs a note. */
class ColumnConverter implements CellConverter {
  private readonly quotedNumbers: string[] = [];
  private readonly invalidJson: string[] = [];
  private hasInvalidDate = false;
  private maybeRounded: number | undefined;

  constructor(
    private readonly options: ColumnOptions,
    /** The fields of 64-bit integers or decimals that are text, each with a value that a number would change. */
    readonly inexact = new Map<SchemaElement, string>(),
  ) {}

  leaf(value: unknown, element: SchemaElement): unknown {
    const arrow = this.options.arrowTypes?.get(element);
    const timeDigits = arrow?.kind === "duration" && typeof value === "bigint" ? arrow.digits : timeDigitsOf(element);
    if (timeDigits !== undefined) return clockText(integerOf(value), timeDigits);
    if (element.converted_type === "DECIMAL")
      return this.number(decimalText(integerOf(value), element.scale ?? 0), element);
    if (typeof value === "bigint") {
      const isPlain = Number.isSafeInteger(Number(value)) && !this.inexact.has(element);
      return isPlain ? Number(value) : this.number(String(value), element);
    }
    if (value instanceof Uint8Array) {
      // Polars writes a 128-bit integer with its lowest byte first.
      if (arrow?.kind === "integer") return this.number(String(integerOf(value.toReversed(), arrow.isSigned)), element);
      if (element.converted_type === "INTERVAL") return intervalOf(value);
    }
    const copy = this.copy(value);
    return typeof copy === "string" && isJson(element) ? this.json(copy) : copy;
  }

  encodedLeaf(value: unknown, encoded: Uint8Array): unknown {
    // The decoder makes a double of each decimal, and does not say which numbers were decimals.
    if (typeof value === "number" && digitsOf(String(value)).length > 15) {
      if (LONG_DECIMAL_TAGS.some((tag) => encoded.includes(tag))) this.maybeRounded ??= value;
    }
    if (typeof value !== "bigint") return this.copy(value);
    if (Number.isSafeInteger(Number(value))) return Number(value);
    this.quotedNumbers.push(String(value));
    return String(value);
  }

  notes({ element, children }: SchemaTree): string[] {
    const column = `column ${quoted(element.name)}`;
    const notes = largeNumberNotes(this.quotedNumbers).map((note) => `in ${column}, ${note}`);
    const [invalid] = this.invalidJson;
    if (invalid !== undefined) {
      notes.push(
        `in ${column}, kept ${plural(this.invalidJson.length, "cell")} as text, such as ${quoted(invalid)}, which is not valid JSON`,
      );
    }
    if (this.maybeRounded)
      notes.push(`in ${column}, a decimal of over 15 digits may be rounded, such as ${this.maybeRounded}`);
    if (this.hasInvalidDate) notes.push(`gave null for dates in ${column} that are infinite or out of range`);
    for (const [{ name }, text] of this.inexact) {
      const field = children.length > 0 ? `${name === "typed_value" ? "a field" : quoted(name)} in ` : "";
      notes.push(`${field}${column} is text, since ${quoted(text)} has too many digits`);
    }
    return notes;
  }

  private number(text: string, element: SchemaElement): number | string {
    if (!this.inexact.has(element) && !isExact(text)) this.inexact.set(element, text);
    return this.inexact.has(element) ? text : Number(text);
  }

  private json(text: string): unknown {
    try {
      return parseExactJson(text.replace(/^\ufeff/, ""), this.quotedNumbers);
    } catch {
      this.invalidJson.push(text);
      return text;
    }
  }

  /** The rows that share an entry of a dictionary must not share an object. */
  private copy(value: unknown): unknown {
    if (typeof value === "string" || value instanceof Uint8Array) this.options.onSize(value.length);
    if (!(value instanceof Date)) return value instanceof Uint8Array ? value.slice() : value;
    const isValid = !Number.isNaN(value.getTime());
    this.hasInvalidDate ||= !isValid;
    return isValid ? new Date(value) : null;
  }
}

/** Converts one column. A field of long integers or decimals becomes numbers, or text if any of them would change. */
export function columnValues(node: SchemaTree, cells: unknown[], options: ColumnOptions, notes: string[]): unknown[] {
  const converter = new ColumnConverter(options);
  const values = cells.map((cell) => mapLeaves(node, cell, converter));
  notes.push(...converter.notes(node));
  if (converter.inexact.size === 0) return values;
  // The values before the first inexact one were made numbers.
  const again = new ColumnConverter({ ...options, onSize: () => {} }, converter.inexact);
  return cells.map((cell) => mapLeaves(node, cell, again));
}
