// How single values are written in the text protocol. Also runs inside the sandbox, so it imports only what does too.
import { isDate, isRegExp } from "../../values/realm.js";

/**
 * A value as JSON: itself, or a list that starts with a tag. The empty list is undefined. Besides the leaves that
 * `decodeWith` reads, and in both directions, these tags are followed by an id:
 * - `ref`: an object of the host's, by its id in the host's export table
 * - `own`: a function or instance of the guest's, by its id in the host's import table
 * - `promise`: a promise of the sender's, by the sender's id for it
 * - `replica`: from the host only, an object of which the guest has a replica, by its id in the export table
 * - `node`: from the guest only, a copied object, by its index in the message's list of objects
 */
export type Wire = string | number | boolean | null | readonly Wire[] | { readonly [key: string]: Wire | undefined };

const byName = (holder: object, names: string) =>
  new Map(names.split(/\s+/).map((name): [string, unknown] => [name, Reflect.get(holder, name)]));

const SYMBOLS = byName(Symbol, "iterator asyncIterator toPrimitive toStringTag hasInstance");

const VIEWS = `Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array Float32Array
  Float64Array BigInt64Array BigUint64Array DataView`;
const ERRORS = "TypeError RangeError SyntaxError ReferenceError EvalError URIError AggregateError Error";

const ERROR_TYPES = byName(globalThis, ERRORS) as Map<string, ErrorConstructor>;
const VIEW_TYPES = byName(globalThis, VIEWS) as Map<string, new (buffer: ArrayBuffer) => ArrayBufferView>;

/** These cross by name, and each side gets its own constructor. So `returns: Number` means the same on both. */
const BUILT_INS = byName(
  globalThis,
  `Object Array Number String Boolean BigInt Symbol Date RegExp Map Set Promise ArrayBuffer ${VIEWS} ${ERRORS}`,
);
const NAMES = new Map([...SYMBOLS, ...BUILT_INS].map(([name, value]) => [value, name]));

interface Base64 {
  encode(bytes: Uint8Array): string;
  decode(text: string): Uint8Array;
}

export const base64: Base64 = globalThis.Buffer
  ? {
      encode: (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64"),
      decode: (text) => new Uint8Array(Buffer.from(text, "base64")),
    }
  : {
      encode: (bytes) => (bytes as unknown as { toBase64(): string }).toBase64(),
      decode: (text) => (Uint8Array as unknown as { fromBase64: Base64["decode"] }).fromBase64(text),
    };

const URL_SAFE: Record<string, string> = { "+": "-", "/": "_" };

/** Node's `Buffer`, and in the sandbox as much of it as turns bytes into text. */
const NodeBuffer =
  globalThis.Buffer ??
  class Buffer extends Uint8Array {
    override toString(encoding = "utf8"): string {
      if (encoding === "hex") return (this as unknown as { toHex(): string }).toHex();
      if (encoding === "base64") return base64.encode(this);
      if (encoding === "base64url") return base64.encode(this).replace(/[+/=]/g, (sign) => URL_SAFE[sign] ?? "");
      if (encoding === "latin1") return Array.from(this, (byte) => String.fromCharCode(byte)).join("");
      return new TextDecoder(encoding === "utf16le" ? "utf-16le" : encoding, { ignoreBOM: true }).decode(this);
    }
  };

/** Whether a value is the same after a trip through JSON. */
export const isJsonPrimitive = (value: unknown): value is string | number | boolean | null =>
  typeof value === "number"
    ? value - value === 0 && (value !== 0 || 1 / value > 0)
    : typeof value === "string" || typeof value === "boolean" || value === null;

/** Only strings and a few well-known symbols can name a property across the boundary. */
export const encodeKey = (key: PropertyKey): Wire | undefined =>
  typeof key !== "symbol" ? String(key) : NAMES.has(key) ? ["symbol", NAMES.get(key) as string] : undefined;

export function decodeKey(wire: Wire): string | symbol {
  const key = Array.isArray(wire) ? SYMBOLS.get(wire[1]) : wire;
  if (typeof key !== "string" && typeof key !== "symbol") throw new TypeError("This is no property key.");
  return key;
}

/** Encodes what crosses as a copy in both directions, and returns undefined for anything else. */
export function encodeLeaf(value: unknown): Wire | undefined {
  if (isJsonPrimitive(value)) return value;
  switch (typeof value) {
    case "undefined":
      return [];
    case "number":
      return ["number", Object.is(value, -0) ? "-0" : String(value)];
    case "bigint":
      return ["bigint", value.toString(16)];
    case "symbol":
      return Symbol.keyFor(value) === undefined ? encodeKey(value) : ["registered", Symbol.keyFor(value) as string];
    case "function":
      return NAMES.has(value) ? ["built-in", NAMES.get(value) as string] : undefined;
  }
  if (isDate(value)) return ["date", String(value.getTime())];
  if (isRegExp(value)) return ["regexp", value.source, value.flags];
  if (value instanceof ArrayBuffer) return ["bytes", "ArrayBuffer", base64.encode(new Uint8Array(value))];
  if (!ArrayBuffer.isView(value)) return undefined;
  const type = (value as object) instanceof NodeBuffer ? "Buffer" : String(Reflect.get(value, Symbol.toStringTag));
  return ["bytes", type, base64.encode(new Uint8Array(value.buffer, value.byteOffset, value.byteLength))];
}

/** Decodes a leaf, and leaves every other tag to `other`. It is safe on whatever JSON it is given. */
export function decodeWith(wire: Wire | undefined, other: (tagged: readonly Wire[]) => unknown): unknown {
  if (typeof wire !== "object" || wire === null) return wire;
  const tagged = wire as readonly Wire[];
  const text = typeof tagged[1] === "string" ? tagged[1] : "";
  switch (tagged[0]) {
    case undefined:
      return undefined;
    case "number":
      return Number(text);
    case "bigint":
      return text.startsWith("-") ? -BigInt(`0x${text.slice(1)}`) : BigInt(`0x${text}`);
    case "symbol":
      return SYMBOLS.get(text);
    case "registered":
      return Symbol.for(text);
    case "built-in":
      return BUILT_INS.get(text);
    case "date":
      return new Date(Number(text));
    case "regexp":
      return new RegExp(text, String(tagged[2]));
    case "bytes": {
      const buffer = base64.decode(String(tagged[2])).buffer as ArrayBuffer;
      if (text === "Buffer") return Object.setPrototypeOf(new Uint8Array(buffer), NodeBuffer.prototype);
      const View = VIEW_TYPES.get(text);
      return View ? new View(buffer) : buffer;
    }
    default:
      return other(tagged);
  }
}

/** Sets an own property, also one called `__proto__` or one that a prototype guards. */
export function define(object: object, key: PropertyKey, value: unknown, enumerable = true): boolean {
  return Reflect.defineProperty(object, key, { value, writable: true, enumerable, configurable: true });
}

/** An error of the nearest standard class, under its own name. */
export function rebuildError(type: unknown, name: string, message: string): Error {
  const Type = ERROR_TYPES.get(String(type)) ?? Error;
  const error = type === "AggregateError" ? new AggregateError([], message) : new Type(message);
  if (error.name !== name) define(error, "name", name, false);
  return error;
}

export function errorType(error: Error): string {
  for (const [name, Type] of ERROR_TYPES) if (error instanceof Type) return name;
  return "Error";
}
