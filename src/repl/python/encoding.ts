// How Python is told about a host object: its Python type, and the contents that are sent ahead for its cache.
import { types } from "node:util";
import { isAgentMade } from "../../values/agent-code.js";
import { handleKind } from "../../values/handles.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import { define, encodeLeaf, type Wire } from "../channel/wire.js";
import type { Membrane } from "../membrane/membrane.js";
import { ABSENT } from "../membrane/reflection.js";

/** Marks a value that is already encoded. */
export class RawWire {
  constructor(readonly wire: Wire) {}
}

/** Values that Python gets as a list of its own, as opposed to an array by reference. */
export class CopiedList {
  constructor(readonly values: readonly unknown[]) {}
}

// Contents come along with a reference while they are small, which spares a request for each field.
const MAX_MEMBERS = 64;
const MAX_STRING = 4096;
const CHARS_PER_MESSAGE = 1_000_000;
const DICT_METHODS = "get keys values items pop popitem update clear copy setdefault".split(" ");

const isBytes = (value: object) => types.isUint8Array(value) || types.isArrayBuffer(value) || types.isDataView(value);

/** The keys that Python compares by value: tuples, datetimes and bytes. */
export const isCopiedKey = (key: unknown): boolean =>
  Array.isArray(key) || types.isDate(key) || types.isUint8Array(key);

export function kindOf(value: unknown): "list" | "dict" | "set" | "function" | "object" {
  if (typeof value === "function") return "function";
  if (Array.isArray(value) || types.isTypedArray(value)) return "list";
  if (types.isMap(value)) return "dict";
  if (types.isSet(value)) return "set";
  if (!isObject(value) || (types.isProxy(value) && isAgentMade(value)) || !isPlainObject(value)) return "object";
  // A record with a method such as `get` cannot be a dict, whose own `get` would hide that method.
  const hasMethod = (name: string) =>
    name in value && typeof Object.getOwnPropertyDescriptor(value, name)?.value === "function";
  const iterates = Symbol.iterator in value || Symbol.asyncIterator in value;
  return iterates || DICT_METHODS.some(hasMethod) || hasMethod("then") || handleKind(value) ? "object" : "dict";
}

export class PythonEncoder {
  /** The name under which the agent last got each function, for messages. */
  readonly functionNames = new WeakMap<object, string>();
  readonly #largeRecords = new WeakSet<object>();
  /** Prefetching stops when the current message has used these up. */
  #charsLeft = 0;

  constructor(
    private readonly membrane: Membrane<number>,
    /** True of the REPL's own objects, such as history entries. No policy covers them, and they are never cached. */
    readonly isRuntimeObject: (object: object) => boolean,
  ) {}

  /** Encodes a whole value of a message. */
  encode(value: unknown): Wire {
    this.#charsLeft = CHARS_PER_MESSAGE;
    return this.#member(value, this.membrane.language.defaultPrefetch);
  }

  /** Up to `count` items of a list, and at least one if there is one. */
  encodePage(list: unknown[], start: number, count: number): Wire {
    this.#charsLeft = CHARS_PER_MESSAGE;
    return this.#items(list, start, count, this.membrane.language.defaultPrefetch);
  }

  encodeCopy(value: object | symbol, depth: number): Wire | undefined {
    if (typeof value === "symbol" || isPlainObject(value) || Array.isArray(value)) return undefined;
    if (value instanceof RawWire) return value.wire;
    if (value instanceof CopiedList) return ["values", value.values.map((member) => this.#member(member, depth))];
    if (isBytes(value)) return encodeLeaf(value);
    // A datetime ends at the year 9999, and none is invalid.
    const fits = types.isDate(value) && value.getUTCFullYear() >= 1 && value.getUTCFullYear() <= 9999;
    return fits ? ["date", String(value.getTime())] : undefined;
  }

  encodeReference(value: object | symbol, id: number, depth: number): Wire {
    const kind = kindOf(value);
    if (depth === 0 || this.#charsLeft <= 0 || types.isProxy(value)) return [kind, id];
    if (kind === "dict") return this.#dict(value as object, id, depth - 1) ?? [kind, id];
    const isShortList = kind === "list" && (value as unknown[]).length <= MAX_MEMBERS;
    return isShortList ? this.#items(value as unknown[], 0, MAX_MEMBERS, depth - 1) : [kind, id];
  }

  #member(value: unknown, depth: number): Wire {
    this.#charsLeft -= typeof value === "string" ? value.length + 8 : 8;
    return this.membrane.encode(value, undefined, depth);
  }

  #items(list: unknown[], start: number, count: number, depth: number): Wire {
    const items: Wire[] = [];
    const elements = this.membrane.elementsOf(list);
    const end = Math.min(start + count, elements.length);
    for (let at = start; at < end && (at === start || this.#charsLeft > 0); at++) {
      items.push(this.#member(elements[at], depth));
    }
    if (items.length < elements.length) this.membrane.noteReadInParts(list);
    return ["list", this.membrane.exports.idOf(list), elements.length, start, items];
  }

  /** Undefined unless the whole record or Map is small, and can be sent without running any of its code. */
  #dict(record: object, id: number, depth: number): Wire | undefined {
    if (this.#largeRecords.has(record) || this.isRuntimeObject(record)) return undefined;
    const map = types.isMap(record) ? record : undefined;
    if (map && map.size > MAX_MEMBERS) return undefined;
    const keys: unknown[] = map ? [...map.keys()] : Object.keys(record);
    if (keys.length > MAX_MEMBERS) return void this.#largeRecords.add(record);
    const values: unknown[] = [];
    for (const key of keys) {
      // JSON would move a Map's keys that look like indexes to the front.
      if (typeof key !== "string" || (map && /^\d/.test(key))) return undefined;
      const value = map ? map.get(key) : this.membrane.policy.prefetchField(record, key);
      if (value === ABSENT) return undefined;
      if (typeof value === "string" ? value.length > MAX_STRING : isObject(value) && isBytes(value)) return undefined;
      if (typeof value === "function") this.functionNames.set(value, key);
      values.push(value);
    }
    const fields: Record<string, Wire> = {};
    // Python uses the parsed object as it is, and decodes only these of its values.
    const keysToDecode: string[] = [];
    (keys as string[]).forEach((key, at) => {
      const wire = this.#member(values[at], depth);
      if (key in fields) define(fields, key, wire);
      else fields[key] = wire;
      if (Array.isArray(wire)) keysToDecode.push(key);
    });
    return ["dict", id, fields, keysToDecode];
  }
}
