// Runs in each new context before the guest runtime, and makes it look like the engine that the runtime expects.
import "./polyfills.js";
import { define } from "../../channel/wire.js";
import { installClock, installRandom, seed } from "./chance.js";
import { guardCompilers } from "./compilers.js";

type Primitive = string | number | boolean | null | undefined;

/** The child's functions. They belong to Node's own realm, so agent code must never get hold of one. */
export interface OuterFunctions {
  ask(request: string): Primitive;
  quick(...args: Primitive[]): Primitive;
  print(text: string, task: number): void;
  now(): number;
  collect(when: "now" | "ask"): boolean;
  /** Between Base64 and a text with one character for each byte. */
  fromBase64(text: string): string;
  toBase64(text: string): string;
}

const { apply } = Reflect;
const { fromCharCode } = String;
const [Overflow, Bytes] = [RangeError, Uint8Array];
const isPrimitive = (value: unknown) => value === null || (typeof value !== "object" && typeof value !== "function");

/** Lets only primitives through, in either direction. All that the outer function can throw is a stack overflow. */
function wrap<Fn extends (...args: never[]) => unknown>(outer: Fn): Fn {
  return ((...args: unknown[]) => {
    for (let at = 0; at < args.length; at++) if (!isPrimitive(args[at])) args[at] = "";
    try {
      return apply(outer, undefined, args);
    } catch {
      throw new Overflow("Maximum call stack size exceeded");
    }
  }) as unknown as Fn;
}

/** Tables cross as Base64, at which a polyfill is far too slow. */
function speedUpBase64(decode: (text: string) => string, encode: (text: string) => string): void {
  const slow = { from: Reflect.get(Bytes, "fromBase64"), to: Reflect.get(Bytes.prototype, "toBase64") };
  function fromBase64(text: unknown, options: unknown): unknown {
    const isPlain = typeof text === "string" && text.length % 4 === 0 && !/[^A-Za-z0-9+/]/.test(text.slice(0, -4));
    if (!isPlain || options !== undefined || !/^[A-Za-z0-9+/]*={0,2}$/.test(text.slice(-4))) {
      return slow.from(text, options);
    }
    const binary = decode(text);
    const bytes = new Bytes(binary.length);
    for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
    return bytes;
  }
  function toBase64(this: Uint8Array, options: unknown): string {
    if (options !== undefined || !(this instanceof Bytes)) return apply(slow.to, this, [options]);
    let binary = "";
    for (let at = 0; at < this.length; at += 8192) {
      binary += apply(
        fromCharCode,
        undefined,
        new Bytes(this.buffer, this.byteOffset + at, Math.min(8192, this.length - at)),
      );
    }
    return encode(binary);
  }
  define(Bytes, "fromBase64", fromBase64, false);
  define(Bytes.prototype, "toBase64", toBase64, false);
}

/** Otherwise Node would format stacks in its own realm, and hand its errors or arrays to agent code. */
function lockStackTraces(): void {
  const describe = Error.prototype.toString;
  function prepareStackTrace(error: unknown, frames: readonly object[]): string {
    let text = apply(describe, error, []);
    for (let at = 0; at < frames.length; at++) text += `\n    at ${frames[at]}`;
    return text;
  }
  Reflect.defineProperty(Error, "prepareStackTrace", {
    value: prepareStackTrace,
    writable: false,
    configurable: false,
  });
  Reflect.defineProperty(globalThis, "Error", { writable: false, configurable: false });
}

export function install(outer: OuterFunctions, hasBase64: boolean) {
  const { then } = Promise.prototype;
  const resolved = Promise.resolve();
  const NewSyntaxError = SyntaxError;
  // `Atomics.wait` would block without using any time.
  for (const name of ["Atomics", "WebAssembly", "console", "__core-js_shared__"])
    Reflect.deleteProperty(globalThis, name);
  Object.assign(globalThis, {
    ask: wrap(outer.ask),
    quick: wrap(outer.quick),
    print: wrap(outer.print),
    collect: wrap(outer.collect),
    queueMicrotask(callback: () => void) {
      if (typeof callback !== "function") throw new TypeError("queueMicrotask needs a function to call.");
      apply(then, resolved, [callback]);
    },
  });
  if (!hasBase64) speedUpBase64(wrap(outer.fromBase64), wrap(outer.toBase64));
  installClock(wrap(outer.now));
  installRandom();
  guardCompilers();
  lockStackTraces();
  return { seed, objectPrototype: Object.prototype, syntaxError: (message: string) => new NewSyntaxError(message) };
}
