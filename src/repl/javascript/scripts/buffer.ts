// Node's `Buffer`, from the `buffer` package. That has no base64url, and is slow at long text, so both are added here.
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
  override(Buffer, "from", (from, _, args) => {
    const bytes = typeof args[0] === "string" ? quickBytes(args[0], nameOf(args[1])) : undefined;
    return bytes ? from(bytes.buffer, bytes.byteOffset, bytes.length) : from(...args);
  });
  override(Buffer.prototype, "toString", (original, self: Uint8Array, [encoding, start, end]) => {
    const from = Math.max(Number(start) || 0, 0);
    const to = end === undefined ? self.length : Math.max(Number(end) || 0, 0);
    return quickText(new Uint8Array(self.subarray(from, to)), nameOf(encoding)) ?? original(encoding, start, end);
  });
  override(Buffer, "isEncoding", (isEncoding, _, [encoding]) => isEncoding(asBase64(encoding)));
  const withEncodingLast: Parameters<typeof override>[2] = (original, _, [first, ...rest]) =>
    original(first, ...rest.map(asBase64));
  override(Buffer, "byteLength", withEncodingLast);
  override(Buffer.prototype, "write", withEncodingLast);
  define(Buffer.prototype, "toLocaleString", Buffer.prototype.toString);
}

export function install({ bufferPrototype }: LibraryContext): Record<string, unknown> {
  addEncodings();
  // The runtime has its prototype already, and there may be instances, so that one takes the package's place.
  for (const [name, member] of Object.entries(Object.getOwnPropertyDescriptors(Buffer.prototype))) {
    Object.defineProperty(bufferPrototype, name, { ...member, enumerable: false, configurable: true });
  }
  Object.setPrototypeOf(bufferPrototype, Uint8Array.prototype);
  Reflect.set(Buffer, "prototype", bufferPrototype);
  define(Buffer, "name", "Buffer");
  return { Buffer };
}
