import { types } from "node:util";
import { handleKind } from "./handles.js";
import { isImage } from "./image.js";
import { inspectShort, ownValue, sizeOf } from "./inspect-short.js";
import { jsonTextOf } from "./instances.js";
import { type JsonMember, jsonWalker } from "./json-walker.js";
import { isObject, isPlainObject } from "./kinds.js";
import type { PropertyFilter } from "./preview-context.js";
import { dataOf } from "./readonly-view.js";

export type JsonValue = null | boolean | number | string | JsonValue[] | { [key: string]: JsonValue };

const MAX_DEPTH = 64;
/** What a member is taken to add to the text, beside its own strings. */
const MEMBER_CHARS = 8;

interface JsonOptions {
  readonly hides?: PropertyFilter | undefined;
  /** What stands for the value of a hidden property. Without it, the property is left out. */
  readonly hiddenText?: string;
  /** Called for each part that is there only as its preview, or as `hiddenText`. */
  onPartial?(): void;
}

/** Undefined if the value has no JSON form. */
function leafOf(value: unknown, hides: PropertyFilter | undefined): JsonValue | undefined {
  if (value === undefined || value === null) return null;
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (typeof value === "bigint") return String(value);
  return isObject(value) ? jsonTextOf(value, hides) : undefined;
}

function* numbered(items: Iterable<unknown>): Iterable<JsonMember> {
  let index = 0;
  for (const item of items) yield [index++, item];
}

function* elementsOf(list: object): Iterable<JsonMember> {
  for (let index = 0; index < sizeOf(list); index++) yield [index, ownValue(list, index)];
}

const isList = (value: object) => Array.isArray(value) || types.isSet(value) || types.isTypedArray(value);

function hasTextKeys(map: ReadonlyMap<unknown, unknown>): boolean {
  for (const key of Map.prototype.keys.call(map)) if (typeof key !== "string") return false;
  return true;
}

/**
 * A copy of a value that a page can show: all of it, or undefined if that would take over `maxChars` or it contains
 * itself. It runs no getter and no agent code. A part with no JSON form, such as an instance, is there as its preview.
 */
export function boundedJson(root: unknown, maxChars: number, options: JsonOptions): JsonValue | undefined {
  const { hides, hiddenText, onPartial } = options;
  const { count, descend } = jsonWalker({ chars: maxChars, values: Infinity, depth: MAX_DEPTH }, (fault) => {
    throw new RangeError(fault);
  });

  function members(container: object, given: Iterable<JsonMember>): [string | number, JsonValue][] {
    const copied: [string | number, JsonValue][] = [];
    descend(container, given, (key, value) => {
      count("chars", MEMBER_CHARS + (typeof key === "string" ? key.length : 0));
      if (value !== undefined || typeof key === "number") copied.push([key, copy(value)]);
    });
    return copied;
  }
  const list = (container: object, given: Iterable<JsonMember>) => members(container, given).map(([, item]) => item);

  function* fieldsOf(record: object): Iterable<JsonMember> {
    for (const key of Object.keys(record)) {
      if (!hides?.(key)) yield [key, ownValue(record, key)];
      else if (hiddenText !== undefined) {
        onPartial?.();
        yield [key, hiddenText];
      }
    }
  }

  function copy(given: unknown): JsonValue {
    const value = dataOf(given);
    if (types.isMap(value)) {
      if (sizeOf(value) * MEMBER_CHARS > maxChars) throw new RangeError("chars");
      const entries = Map.prototype.entries.call(value);
      return hasTextKeys(value) ? Object.fromEntries(members(value, entries)) : list(value, numbered(entries));
    }
    if (isObject(value) && isList(value)) {
      if (types.isSet(value)) return list(value, numbered(Set.prototype.values.call(value)));
      return list(value, elementsOf(value));
    }
    if (isPlainObject(value) && !handleKind(value) && !isImage(value)) {
      return Object.fromEntries(members(value, fieldsOf(value)));
    }
    let leaf = leafOf(value, hides);
    if (leaf === undefined) {
      onPartial?.();
      leaf = inspectShort(value, undefined, hides);
    }
    if (typeof leaf === "string") count("chars", leaf.length);
    return leaf;
  }

  try {
    return copy(root);
  } catch {
    return undefined;
  }
}
