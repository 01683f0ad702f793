import { types } from "node:util";
import { appendedTextOf, descriptionOf, runtimeNoteOf, userAppendedTextOf } from "./describe.js";
import { handleKind } from "./handles.js";
import { type Image, isImage } from "./image.js";
import { className, findProperty, isIdentifier, isObject, isPlainObject } from "./kinds.js";
import type { PropertyFilter } from "./preview-context.js";
import { dataOf } from "./readonly-view.js";
import { isError } from "./realm.js";
import { blockComment, clip, formatCount } from "./text.js";

export const shownKeys = (object: object, hides: PropertyFilter | undefined): string[] =>
  hides ? Object.keys(object).filter((key) => !hides(key)) : Object.keys(object);

export interface InspectOptions {
  /** Roughly how many characters to write. */
  readonly chars: number;
  /** How many members of each collection. */
  readonly items: number;
  readonly stringChars: number;
  readonly depth: number;
  readonly hides?: PropertyFilter;
  /** What to write for an image. Default: its type. */
  image?(image: Image): string;
  /** What to write for an instance of a class. Default: the name of the class. */
  instance?(instance: object): string | undefined;
  /** Whether a member is followed by the text that `describe` appended to it. */
  readonly appended?: boolean;
}

export const keyText = (key: string): string => (isIdentifier(key) ? key : JSON.stringify(clip(key, 80)));

/** One step of a path as code writes it: `.name`, `["two words"]` or `[0]`. `maxChars` clips a quoted key. */
export function accessorText(key: string | number, maxChars = Infinity): string {
  if (typeof key === "number") return `[${key}]`;
  return isIdentifier(key) ? `.${key}` : `[${JSON.stringify(clip(key, maxChars))}]`;
}

/** Returned by `ownValue` in place of a property that has a getter, since reading it would run code. */
export const GETTER = Symbol("getter");

export function ownValue(object: object, key: PropertyKey): unknown {
  const found = Object.getOwnPropertyDescriptor(object, key);
  return found && !("value" in found) ? GETTER : found?.value;
}

/** Uses the getters of the built-in prototypes, since a subclass may override them. */
export function sizeOf(collection: object): number {
  if (Array.isArray(collection)) return collection.length;
  if (types.isTypedArray(collection)) return Reflect.get(Uint8Array.prototype, "length", collection);
  return Reflect.get((types.isMap(collection) ? Map : Set).prototype, "size", collection);
}

/** Writes a value like a literal. It runs no getter, and reads no more of a collection than it writes. */
export function inspectBounded(root: unknown, options: InspectOptions): { text: string; complete: boolean } {
  let charsLeft = options.chars;
  let complete = true;
  // The note of a workbook or a folder includes those of its members.
  const memberTextOf = options.appended && runtimeNoteOf(root) !== undefined ? userAppendedTextOf : appendedTextOf;
  const charge = (text: string) => {
    charsLeft -= text.length + 2;
    return text;
  };

  function list<T>(size: number, members: Iterable<T>, depth: number, write: (member: T) => string, maxItems: number) {
    const written: string[] = [];
    charsLeft -= 2;
    for (const member of members) {
      if (depth >= options.depth || written.length >= maxItems || charsLeft <= 0) break;
      written.push(write(member));
    }
    if (written.length < size) {
      complete = false;
      written.push(charge(`… ${formatCount(size - written.length)} more`));
    }
    return written.join(", ");
  }

  function value(given: unknown, depth: number): string {
    const item = dataOf(given);
    if (typeof item === "string") {
      const room = Math.max(20, Math.min(options.stringChars, charsLeft));
      complete &&= item.length <= room;
      return charge(JSON.stringify(clip(item, room)));
    }
    if (!isObject(item)) return charge(primitive(item));
    const member = (inner: unknown) => withAppended(inner, depth + 1);
    const described = descriptionOf(given);
    if (described !== undefined) return charge(`(${clip(described, 200)})`);
    if (Array.isArray(item) || types.isTypedArray(item)) {
      const indexes = Array.prototype.keys.call({ length: sizeOf(item) });
      const inside = list(sizeOf(item), indexes, depth, (at) => member(ownValue(item, at)), options.items);
      return `${Array.isArray(item) ? "" : `${className(item)} `}[${inside}]`;
    }
    if (types.isSet(item)) {
      return `Set {${list(sizeOf(item), Set.prototype.values.call(item), depth, member, options.items)}}`;
    }
    if (types.isMap(item)) {
      const entry = ([key, entryValue]: [unknown, unknown]) => `${member(key)} => ${member(entryValue)}`;
      return `Map {${list(sizeOf(item), Map.prototype.entries.call(item), depth, entry, options.items)}}`;
    }
    if (isImage(item)) return charge(options.image?.(item) ?? `(${item.mediaType})`);
    if (!isPlainObject(item) || handleKind(item)) return charge(opaque(item, options));
    const keys = shownKeys(item, options.hides);
    const field = (key: string) => `${charge(keyText(key))}: ${member(ownValue(item, key))}`;
    // A record is worth showing whole; only an object used as a table is sampled.
    return `{${list(keys.length, keys, depth, field, keys.length > 40 ? options.items : keys.length)}}`;
  }

  function withAppended(given: unknown, depth: number): string {
    const text = value(given, depth);
    const appended = options.appended && memberTextOf(given);
    return appended ? `${text} ${charge(blockComment(clip(appended, 200)))}` : text;
  }

  return { text: value(root, 0), complete };
}

function primitive(value: unknown): string {
  if (value === GETTER) return "(getter)";
  return typeof value === "bigint" ? `${clip(String(value), 100)}n` : clip(String(value), 100);
}

function opaque(object: object, { instance }: InspectOptions): string {
  const kind = handleKind(object);
  if (kind) return `(a ${kind})`;
  if (typeof object === "function") return "(function)";
  if (types.isDate(object)) return `Date(${new Date(object).toJSON()})`;
  if (types.isRegExp(object)) return clip(String(new RegExp(object)), 200);
  if (types.isAnyArrayBuffer(object)) return `ArrayBuffer(${formatCount(object.byteLength)} bytes)`;
  if (isError(object)) {
    const message: unknown = findProperty(object, "message")?.value;
    return `${className(object)}(${JSON.stringify(clip(typeof message === "string" ? message : "", 200))})`;
  }
  // An instance's fields are not shown, since they may hold secrets.
  return instance?.(object) ?? `${className(object)} {…}`;
}

/** One short line about any value. */
export function inspectShort(value: unknown, chars = 200, hides?: PropertyFilter): string {
  try {
    return inspectBounded(value, { chars, items: 10, stringChars: chars, depth: 4, hides }).text;
  } catch {
    return "(unreadable)";
  }
}
