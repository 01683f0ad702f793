// Node's `Buffer`, from the `buffer` package. This adds base64url and speed at long text, and corrects its results
// where they differ from Node's.
import { Buffer } from "buffer/index.js";
import type { LibraryContext } from "../guest/libraries.js";

type AnyMethod = (...args: unknown[]) => unknown;

/** Newer than the library that TypeScript is given here. */
const Bytes = Uint8Array as unknown as {
  fromBase64(text: string): Uint8Array;
  prototype: { toBase64: AnyMethod; toHex: AnyMethod };
};

/** Below this, a call to the host costs more than it saves. */
const MIN_HOST_CHARS = 200;

// Not the one in `wire.ts`, which reads the global `Buffer` as it loads.
const define = (holder: object, name: string, value: unknown) =>
  Object.defineProperty(holder, name, { value, writable: true, enumerable: false, configurable: true });

const nameOf = (encoding: unknown) => (encoding === undefined ? "utf8" : String(encoding).toLowerCase());
const isUtf8 = (name: string) => name === "utf8" || name === "utf-8";
const asBase64 = (arg: unknown) => (typeof arg === "string" && /^base64url$/i.test(arg) ? "base64" : arg);

/** Replaces a method by one that is given the original. */
function override(
  holder: object,
  name: string,
  method: (original: AnyMethod, self: never, args: unknown[]) => unknown,
) {
  const original = Reflect.get(holder, name) as AnyMethod;
  const named = {
    [name](this: never, ...args: unknown[]) {
      return method(original.bind(this), this, args);
    },
  };
  define(holder, name, named[name]);
}

/** As lenient as Node: it takes both alphabets, skips other characters, and ends at the padding. */
function decodeBase64(text: string): Uint8Array {
  try {
    return Bytes.fromBase64(text);
  } catch {
    const digits = (text.split("=", 1)[0] as string)
      .replace(/[^\w+/-]/g, "")
      .replaceAll("-", "+")
      .replaceAll("_", "/");
    return Bytes.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
  }
}

/** Node stops at the first pair that is not two hex digits. The package reads on, and makes up bytes. */
function asNodeReads(text: unknown, encoding: unknown): unknown {
  if (typeof text !== "string" || nameOf(encoding) !== "hex") return text;
  const end = text.search(/[^\da-f]|$/i);
  return text.slice(0, end - (end % 2));
}

/** Undefined where the package's own code is as good. */
function quickBytes(text: string, name: string): Uint8Array | undefined {
  if (asBase64(name) === "base64") return decodeBase64(text);
  // The copy is the sandbox's own, whatever the host's result is.
  return isUtf8(name) && text.length >= MIN_HOST_CHARS ? new Uint8Array(new TextEncoder().encode(text)) : undefined;
}

let decoder: InstanceType<typeof TextDecoder> | undefined;

function quickText(bytes: Uint8Array, name: string): unknown {
  if (name === "hex") return Bytes.prototype.toHex.call(bytes);
  if (name === "base64") return Bytes.prototype.toBase64.call(bytes);
  if (name === "base64url") {
    return (quickText(bytes, "base64") as string).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  }
  // The package also replaces invalid bytes in another way than Node.
  if (!isUtf8(name) || (bytes.length < MIN_HOST_CHARS && bytes.every((byte) => byte < 0x80))) return undefined;
  decoder ??= new TextDecoder("utf-8", { ignoreBOM: true });
  return decoder.decode(bytes);
}

function addEncodings(): void {
  override(Buffer, "from", (from, _, [source, ...rest]) => {
    const bytes = typeof source === "string" ? quickBytes(source, nameOf(rest[0])) : undefined;
    return bytes ? from(bytes.buffer, bytes.byteOffset, bytes.length) : from(asNodeReads(source, rest[0]), ...rest);
  });
  override(Buffer.prototype, "toString", (original, self: Uint8Array, [encoding, start, end]) => {
    const from = Math.max(Number(start) || 0, 0);
    const to = end === undefined ? self.length : Math.max(Number(end) || 0, 0);
    return quickText(new Uint8Array(self.subarray(from, to)), nameOf(encoding)) ?? original(encoding, start, end);
  });
  override(Buffer, "isEncoding", (isEncoding, _, [encoding]) => isEncoding(asBase64(encoding)));
  override(Buffer, "byteLength", (byteLength, _, [source, encoding]) => byteLength(source, asBase64(encoding)));
  override(Buffer.prototype, "write", (write, _, [text, ...rest]) =>
    write(asNodeReads(text, rest.at(-1)), ...rest.map(asBase64)),
  );
  define(Buffer.prototype, "toLocaleString", Buffer.prototype.toString);
}

/** A view of the same memory, since the package takes only a `Buffer` where Node takes any `Uint8Array`. */
const asBuffer = (value: unknown) =>
  value instanceof Uint8Array && !Buffer.isBuffer(value)
    ? Buffer.from(value.buffer as ArrayBuffer, value.byteOffset, value.length)
    : value;

function fixSearches(): void {
  for (const name of ["equals", "copy"]) {
    override(Buffer.prototype, name, (original, _, [other, ...rest]) => original(asBuffer(other), ...rest));
  }
  for (const name of ["indexOf", "lastIndexOf"]) {
    override(Buffer.prototype, name, (search, { length }: Uint8Array, [sought, offset, encoding]) => {
      if ((sought as Uint8Array | undefined)?.length !== 0) return search(asBuffer(sought), offset, encoding);
      // An empty value is found where the search starts.
      const start = typeof offset === "number" ? Math.trunc(offset) : Number.NaN;
      if (Number.isNaN(start)) return name === "indexOf" ? 0 : length;
      return Math.min(Math.max(start < 0 ? start + length : start, 0), length);
    });
  }
}

function fixNumbers(): void {
  for (const order of ["LE", "BE"]) {
    for (const [type, size] of [
      ["Float", 4],
      ["Double", 8],
    ] as const) {
      // The package rounds a tie upwards and has a NaN of its own, so it is left only to check the offset.
      override(Buffer.prototype, `write${type}${order}`, (write, self: Uint8Array, [value, offset]) => {
        const end = write(0, offset) as number;
        const view = new DataView(self.buffer, self.byteOffset + end - size, size);
        view[size === 4 ? "setFloat32" : "setFloat64"](0, Number(value), order === "LE");
        return end;
      });
    }
    for (const verb of ["read", "write"]) {
      define(Buffer.prototype, `${verb}BigUint64${order}`, Reflect.get(Buffer.prototype, `${verb}BigUInt64${order}`));
    }
  }
}

export function install({ bufferPrototype }: LibraryContext): Record<string, unknown> {
  addEncodings();
  fixSearches();
  fixNumbers();
  // The runtime has its prototype already, and there may be instances, so that one takes the package's place.
  for (const [name, member] of Object.entries(Object.getOwnPropertyDescriptors(Buffer.prototype))) {
    Object.defineProperty(bufferPrototype, name, { ...member, enumerable: false, configurable: true });
  }
  Object.setPrototypeOf(bufferPrototype, Uint8Array.prototype);
  Reflect.set(Buffer, "prototype", bufferPrototype);
  define(Buffer, "name", "Buffer");
  return { Buffer };
}
