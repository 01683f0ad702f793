import { types } from "node:util";
import { DevalueError, parse, stringify } from "devalue";
import { attachedParts, attachParts } from "../values/content-parts.js";
import { describe, descriptionOf } from "../values/describe.js";
import { ModelError, messageOf } from "../values/errors.js";
import { isImage } from "../values/image.js";
import { GETTER, inspectBounded, inspectShort, ownValue } from "../values/inspect-short.js";
import { className, isObject, isPlainObject } from "../values/kinds.js";
import { blankError, knownClassOf } from "./stored-errors.js";
import type { TraceValue } from "./trace.js";

const MAX_CHARS = 64 * 2 ** 20;
const SMALL = { chars: 10_000, stringChars: 10_000, items: 1_000, depth: 20 };
const RESULT_PREVIEW_CHARS = 500;

const VIEWS = [Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array];
const MORE_VIEWS = [Float32Array, Float64Array, BigInt64Array, BigUint64Array, DataView, Buffer, ArrayBuffer];
const PLAIN = new Set<unknown>([null, ...[Object, Array, Map, Set, Date, RegExp].map((made) => made.prototype)]);
const KEPT = new Set([...PLAIN, ...[URL, URLSearchParams, ...VIEWS, ...MORE_VIEWS].map((made) => made.prototype)]);

/** A value, with what `describe` says of its parts. */
class Described {
  constructor(readonly parts: readonly [value: unknown, texts: Map<object, string>]) {}
}

/** A value, with the content parts of the tool results in it. */
class WithParts {
  constructor(readonly parts: readonly [value: unknown, attached: Map<object, unknown[]>]) {}
}

/** The class, the fields that are not listed, and those that are. */
type ErrorParts = [string, Record<string, unknown>, Record<string, unknown>];

/** Whether it has no prototype, and its fields. */
type EntriesParts = [boolean, [string, unknown][]];

/** The library refuses a key named `__proto__`, which any JSON from outside may have. */
const entriesOf = (value: unknown): EntriesParts | false =>
  isPlainObject(value) && Object.hasOwn(value, "__proto__") && [!Object.getPrototypeOf(value), Object.entries(value)];

function partsOf(error: Error, keep: (field: unknown) => boolean): ErrorParts {
  // The cause of a model's error can hold the request, and so its key.
  const secret = error instanceof ModelError ? "cause" : undefined;
  const fields = (names: string[]) =>
    Object.fromEntries(
      names.map((name) => [name, Reflect.get(error, name)]).filter(([name, field]) => name !== secret && keep(field)),
    );
  const listed = Object.keys(error).filter((name) => name !== "stack");
  const unlisted = ["name", "message", "code", "cause", "errors"].filter((name) => name in error);
  return [knownClassOf(error), fields(unlisted.filter((name) => !listed.includes(name))), fields(listed)];
}

/** Refuses what the library would store as something else, such as a subclass of Map as a Map. */
function refuseInexact(value: unknown): void {
  if (typeof value === "function") throw new Error("it holds a function");
  if (!isObject(value)) return;
  if (!KEPT.has(Object.getPrototypeOf(value))) throw new Error(`it holds an instance of ${className(value)}`);
  if (Array.isArray(value) && !/^\d*$/.test(Object.keys(value).at(-1) ?? "")) {
    throw new Error("it holds an array with named properties");
  }
  if ((types.isArrayBuffer(value) || ArrayBuffer.isView(value)) && value.byteLength > MAX_CHARS) throw tooLarge();
}

const tooLarge = () => new Error(`it takes more than ${MAX_CHARS / 2 ** 20} MB`);

/** Forms of a caller's own, by name, as devalue takes them. They are tried first. */
type Forms = Record<string, (value: never) => unknown>;

export function encode(root: unknown, keepOfErrors: (field: unknown) => boolean, forms?: Forms): string {
  const texts = new Map<object, string>();
  const attached = new Map<object, unknown[]>();
  const reducers = {
    ...forms,
    WithParts(value: unknown) {
      const found = attachedParts(value);
      if (found) attached.set(value as object, found.parts);
      return value instanceof WithParts && value.parts;
    },
    Described(value: unknown) {
      const text = descriptionOf(value);
      if (text !== undefined) texts.set(value as object, text);
      return value instanceof Described && value.parts;
    },
    Error: (value: unknown) => value instanceof Error && partsOf(value, keepOfErrors),
    refuseInexact,
    Entries: entriesOf,
    Buffer: (value: unknown) => Buffer.isBuffer(value) && new Uint8Array(value),
    // The rest of a view's buffer may be anything, such as the pool that Node takes small buffers from.
    Slice: (value: unknown) => ArrayBuffer.isView(value) && value.byteLength < value.buffer.byteLength && own(value),
  };
  const bare = stringify(root, reducers);
  const described = texts.size > 0 ? new Described([root, new Map(texts)]) : root;
  const whole = attached.size > 0 ? new WithParts([described, new Map(attached)]) : described;
  const encoded = Object.is(whole, root) ? bare : stringify(whole, reducers);
  if (encoded.length > MAX_CHARS) throw tooLarge();
  return encoded;
}

const own = (view: ArrayBufferView) =>
  types.isTypedArray(view)
    ? view.slice()
    : new DataView(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));

/** A tool's result, exactly. Throws the reason if it cannot be kept. */
export function storeResult(value: unknown): TraceValue {
  try {
    return { preview: inspectShort(value, RESULT_PREVIEW_CHARS), encoded: encode(value, () => true) };
  } catch (cause) {
    const where = cause instanceof DevalueError && cause.path ? ` at result${cause.path}` : "";
    throw new Error(cause instanceof RangeError ? "it is too large or too deep" : messageOf(cause) + where, { cause });
  }
}

/** What a tool threw. Errors of HTTP clients hold sockets and the like, and then only simple fields are kept. */
export function storeThrown(error: Error): TraceValue {
  try {
    return storeResult(error);
  } catch {
    const simple = (field: unknown) => !isObject(field) && typeof field !== "symbol";
    return { preview: inspectShort(error, RESULT_PREVIEW_CHARS), encoded: encode(error, simple) };
  }
}

function refuseUnshown(value: unknown): void {
  if (!isObject(value)) return;
  const plain = !types.isProxy(value) && PLAIN.has(Object.getPrototypeOf(value)) && descriptionOf(value) === undefined;
  const listed = isPlainObject(value) || Array.isArray(value) ? Object.keys(value) : [];
  if (!plain || isImage(value) || listed.some((key) => ownValue(value, key) === GETTER))
    throw new Error("It is not plain data.");
}

/** A value that no replay needs. It is kept whole only if its preview shows all of it, and no getter runs. */
export function storeValue(value: unknown): TraceValue {
  let preview = "(unreadable)";
  try {
    const { text, complete } = inspectBounded(value, SMALL);
    preview = text;
    return complete ? { preview, encoded: stringify(value, { refuseUnshown }) } : { preview };
  } catch {
    return { preview };
  }
}

const define = (object: object, name: string, value: unknown, enumerable: boolean) =>
  Object.defineProperty(object, name, { value, enumerable, writable: true, configurable: true });

/** A new copy of a stored value. */
export function decode(encoded: string, forms?: Forms): unknown {
  // What is in a cycle is asked for before its parts have been read.
  const objects = new Map<EntriesParts, object>();
  const errors = new Map<ErrorParts, Error>();
  let attached: WithParts["parts"][1] | undefined;
  const value = parse(encoded, {
    ...forms,
    WithParts(parts: WithParts["parts"]) {
      attached = parts[1];
      return parts[0];
    },
    Described([root, texts]: Described["parts"]) {
      for (const [object, text] of texts) describe(object, text);
      return root;
    },
    Error(parts: ErrorParts) {
      if (!errors.has(parts)) errors.set(parts, blankError(parts[0]));
      return errors.get(parts);
    },
    Entries(parts: EntriesParts) {
      if (!objects.has(parts)) objects.set(parts, parts[0] ? Object.create(null) : {});
      return objects.get(parts);
    },
    Buffer: (bytes: Uint8Array) => Buffer.from(bytes.buffer),
    Slice: (view: ArrayBufferView) => view,
  });
  for (const [[, entries], object] of objects) {
    for (const [name, field] of entries) define(object, name, field, true);
  }
  for (const [object, parts] of attached ?? []) attachParts(object, parts);
  for (const [[, unlisted, listed], error] of errors) {
    for (const [name, field] of Object.entries({ ...unlisted, ...listed })) {
      define(error, name, field, Object.hasOwn(listed, name));
    }
  }
  return value;
}
