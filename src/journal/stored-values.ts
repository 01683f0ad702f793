import { types } from "node:util";
import { DevalueError, parse, stringify } from "devalue";
import type { FinalResult } from "../core/repl.js";
import { attachedParts, attachParts } from "../values/content-parts.js";
import { appendedTextOf, describe, descriptionOf } from "../values/describe.js";
import { ModelError, messageOf } from "../values/errors.js";
import { isImage } from "../values/image.js";
import { GETTER, inspectBounded, inspectShort, ownValue } from "../values/inspect-short.js";
import { className, isObject, isPlainObject } from "../values/kinds.js";
import { cached } from "../values/once.js";
import { dataOf, isView, viewOf } from "../values/readonly-view.js";
import { isError, nodeGlobal } from "../values/realm.js";
import { blankError, knownClassOf, storeError } from "./stored-errors.js";
import type { TraceError, TraceValue } from "./trace.js";

const MAX_CHARS = 64 * 2 ** 20;
const SMALL = { chars: 10_000, stringChars: 10_000, items: 1_000, depth: 20 };
const RESULT_PREVIEW_CHARS = 500;

const prototypesOf = (names: string) =>
  names.split(/\s+/).flatMap((name) => [globalThis, nodeGlobal].map((realm) => Reflect.get(realm, name).prototype));
const PLAIN = new Set<unknown>([null, ...prototypesOf("Object Array Map Set Date RegExp")]);
const SUPPORTED = new Set([
  ...PLAIN,
  ...prototypesOf(`URL URLSearchParams Buffer ArrayBuffer DataView Int8Array Uint8Array Uint8ClampedArray Int16Array
    Uint16Array Int32Array Uint32Array Float32Array Float64Array BigInt64Array BigUint64Array`),
]);

/** The text in place of the preview. If a text is appended, both. */
type StoredDescription = string | [text: string | undefined, appended: string];

/** Wraps a root value with the `describe` text of each object in it. */
class Described {
  constructor(readonly parts: readonly [value: unknown, texts: Map<object, StoredDescription>]) {}
}

/** Wraps a root value with the content parts attached to the tool results in it. */
class WithParts {
  constructor(readonly parts: readonly [value: unknown, attached: Map<object, unknown[]>]) {}
}

/** The class name, the non-enumerable fields and the enumerable fields. */
type ErrorParts = [string, Record<string, unknown>, Record<string, unknown>];

/** Whether the object has a null prototype, and its entries. */
type EntriesParts = [boolean, [string, unknown][]];

/** devalue refuses a key named `__proto__`, which any external JSON may have. */
const entriesOf = (value: unknown): EntriesParts | false =>
  isPlainObject(value) && Object.hasOwn(value, "__proto__") && [!Object.getPrototypeOf(value), Object.entries(value)];

function partsOf(error: Error, keep: (field: unknown) => boolean): ErrorParts {
  // The cause of a model's error can hold the request, and so its key.
  const secret = error instanceof ModelError ? "cause" : undefined;
  const fields = (names: string[]) =>
    Object.fromEntries(
      names.map((name) => [name, Reflect.get(error, name)]).filter(([name, field]) => name !== secret && keep(field)),
    );
  const enumerable = Object.keys(error).filter((name) => name !== "stack");
  const hidden = ["name", "message", "code", "cause", "errors"].filter((name) => name in error);
  return [knownClassOf(error), fields(hidden.filter((name) => !enumerable.includes(name))), fields(enumerable)];
}

/** Throws for a value that devalue would store as something else, such as a subclass of Map as a Map. */
function refuseInexact(value: unknown): void {
  if (typeof value === "function") throw new Error("it holds a function");
  if (!isObject(value) || (types.isDate(value) && className(value) === "Date")) return;
  if (!SUPPORTED.has(Object.getPrototypeOf(value))) throw new Error(`it holds an instance of ${className(value)}`);
  if (Array.isArray(value) && !/^\d*$/.test(Object.keys(value).at(-1) ?? "")) {
    throw new Error("it holds an array with named properties");
  }
  if ((types.isArrayBuffer(value) || ArrayBuffer.isView(value)) && value.byteLength > MAX_CHARS) throw tooLarge();
}

/** Its message begins with "it", for the caller to put the name of the value in that word's place. */
export class ValueTooLargeError extends Error {}

const tooLarge = () => new ValueTooLargeError(`it takes more than ${MAX_CHARS / 2 ** 20} MB`);

/** The caller's own devalue reducers or revivers, by type name. They are tried first. */
type CustomTypes = Record<string, (value: never) => unknown>;

export function encode(root: unknown, keepErrorField: (field: unknown) => boolean, customTypes?: CustomTypes): string {
  const texts = new Map<object, StoredDescription>();
  const attached = new Map<object, unknown[]>();
  const reducers = {
    ...customTypes,
    WithParts(value: unknown) {
      const found = attachedParts(value);
      if (found) attached.set(value as object, found.parts);
      return value instanceof WithParts && value.parts;
    },
    Described(value: unknown) {
      const [text, appended] = [descriptionOf(value), appendedTextOf(value)];
      if (appended !== undefined) texts.set(value as object, [text, appended]);
      else if (text !== undefined) texts.set(value as object, text);
      return value instanceof Described && value.parts;
    },
    Readonly: (value: unknown) => isView(value) && dataOf(value),
    Error: (value: unknown) => isError(value) && partsOf(value, keepErrorField),
    refuseInexact,
    Entries: entriesOf,
    Buffer: (value: unknown) => Buffer.isBuffer(value) && new Uint8Array(value),
    // The rest of a view's buffer may hold unrelated data, as the pool behind Node's small buffers does.
    Slice: (value: unknown) =>
      ArrayBuffer.isView(value) && value.byteLength < value.buffer.byteLength && copyOfView(value),
  };
  const bare = stringify(root, reducers);
  const described = texts.size > 0 ? new Described([root, new Map(texts)]) : root;
  const whole = attached.size > 0 ? new WithParts([described, new Map(attached)]) : described;
  const encoded = Object.is(whole, root) ? bare : stringify(whole, reducers);
  if (encoded.length > MAX_CHARS) throw tooLarge();
  return encoded;
}

const copyOfView = (view: ArrayBufferView) =>
  types.isTypedArray(view)
    ? view.slice()
    : new DataView(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));

/** Stores a tool's result exactly, or throws the reason why that is impossible. */
export function storeResult(value: unknown): Required<TraceValue> {
  try {
    return { preview: inspectShort(value, RESULT_PREVIEW_CHARS), encoded: encode(value, () => true) };
  } catch (cause) {
    const where = cause instanceof DevalueError && cause.path ? ` at result${cause.path}` : "";
    throw new Error(cause instanceof RangeError ? "it is too large or too deep" : messageOf(cause) + where, { cause });
  }
}

/** Stores a tool's error. If it holds something like a socket, only its primitive fields are kept. */
function storeThrown(error: Error): Required<TraceValue> {
  try {
    return storeResult(error);
  } catch {
    const simple = (field: unknown) => !isObject(field) && typeof field !== "symbol";
    return { preview: inspectShort(error, RESULT_PREVIEW_CHARS), encoded: encode(error, simple) };
  }
}

/** The `value` and `error` of a `result` line. */
export function storeCallResult(result: FinalResult): { value: Required<TraceValue>; error?: TraceError } {
  if (result.kind === "return") return { value: storeResult(result.value) };
  return { value: storeThrown(result.error), error: storeError(result.error) };
}

function refuseUnshown(value: unknown): void {
  if (!isObject(value)) return;
  const plain = !types.isProxy(value) && PLAIN.has(Object.getPrototypeOf(value)) && descriptionOf(value) === undefined;
  const enumerable = isPlainObject(value) || Array.isArray(value) ? Object.keys(value) : [];
  if (!plain || isImage(value) || enumerable.some((key) => ownValue(value, key) === GETTER))
    throw new Error("It is not plain data.");
}

/** Stores a value that no replay needs. It is encoded only if its preview is complete. Runs no getter. */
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

/** Returns a new copy of a stored value. */
export function decode(encoded: string, customTypes?: CustomTypes): unknown {
  // In a cycle, a reviver runs before its parts are parsed. So objects start empty, and are filled in at the end.
  const objects = new Map<EntriesParts, object>();
  const errors = new Map<ErrorParts, Error>();
  let attached: WithParts["parts"][1] | undefined;
  const value = parse(encoded, {
    ...customTypes,
    WithParts(parts: WithParts["parts"]) {
      attached = parts[1];
      return parts[0];
    },
    Described([root, texts]: Described["parts"]) {
      for (const [object, stored] of texts) {
        const [text, appended] = [stored].flat();
        if (text !== undefined) describe(object, text);
        if (appended !== undefined) describe(object, appended, { append: true });
      }
      return root;
    },
    Readonly: viewOf,
    Error: (parts: ErrorParts) => cached(errors, parts, () => blankError(parts[0])),
    Entries: (parts: EntriesParts) => cached(objects, parts, () => (parts[0] ? Object.create(null) : {})),
    Buffer: (bytes: Uint8Array) => Buffer.from(bytes.buffer),
    Slice: (view: ArrayBufferView) => view,
  });
  for (const [[, entries], object] of objects) {
    for (const [name, field] of entries) define(object, name, field, true);
  }
  for (const [object, parts] of attached ?? []) attachParts(object, parts);
  for (const [[, hidden, enumerable], error] of errors) {
    for (const [name, field] of Object.entries({ ...hidden, ...enumerable })) {
      define(error, name, field, Object.hasOwn(enumerable, name));
    }
  }
  return value;
}
