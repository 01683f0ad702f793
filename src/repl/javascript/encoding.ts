// How a JavaScript guest is told about a host object: its kind, and the contents that are sent ahead for its cache.
// Nothing here runs a getter.

import { types } from "node:util";
import { DETAIL_NAMES, detailReader } from "../../core/failure-details.js";
import { ModelError } from "../../values/errors.js";
import { handleKind, isRegisteredHandle } from "../../values/handles.js";
import { ownValue } from "../../values/inspect-short.js";
import { className, findProperty, isObject, isPlainObject } from "../../values/kinds.js";
import { isError } from "../../values/realm.js";
import { type PrefetchedContents, PURE_FUNCTION, READONLY_DATA, type RefKind } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import type { ExportOrigin } from "../membrane/language.js";
import type { Membrane } from "../membrane/membrane.js";
import { ABSENT, dataFields, exposesHost, hasWellKnownSymbol, isList, lookUp } from "../membrane/reflection.js";
import { shadowsOf } from "./shadows.js";

/**
 * How much of an object is sent along with a reference to it. "shallow" is a small record's fields or a short list's
 * elements, "elements" adds the fields of those elements, and "all" is a record's fields however many or large.
 */
export type PrefetchLevel = "none" | "shallow" | "elements" | "all";

export type JavaScriptMembrane = Membrane<PrefetchLevel>;

export const MAX_KEYS = 64;
export const MAX_ITEMS = 16;
const MAX_PREFETCHED_CHARS = 10_000;
const MAX_CAUSES = 4;
const DATA_KINDS: readonly RefKind[] = ["record", "list", "map", "set"];

/** Records with more than `MAX_KEYS` keys. Counting the keys of a large object takes long, so it is done once. */
const largeRecords = new WeakSet<object>();

/** Roughly how many characters a value adds to a message, not counting its members. */
export const wireSize = (value: unknown): number =>
  typeof value === "string"
    ? value.length
    : ArrayBuffer.isView(value) || value instanceof ArrayBuffer
      ? value.byteLength
      : 8;

/** Every handle has one of these keys, and looking for them first is much quicker than `handleKind`. */
const isHandle = (object: object) =>
  ("complete" in object || "doGenerate" in object || "open" in object || "name" in object) && handleKind(object);

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  !types.isProxy(value) && isPlainObject(value) && !exposesHost(value) && !isHandle(value);

function kindOf(object: object): RefKind {
  if (typeof object === "function") return "function";
  if (Array.isArray(object)) return isList(object) ? "list" : "array";
  if (types.isProxy(object)) return "object";
  if (isRecord(object)) return "record";
  if (types.isMap(object)) return "map";
  if (types.isSet(object)) return "set";
  return findProperty(object, "next") && findProperty(object, Symbol.iterator) ? "iterator" : "object";
}

export function encodeReference(
  membrane: JavaScriptMembrane,
  value: object | symbol,
  id: number,
  level: PrefetchLevel,
) {
  if (typeof value === "symbol") return ["ref", id, "symbol", value.description ?? ""];
  const kind = kindOf(value);
  const origin = membrane.exports.originOf(id);
  const pure = kind === "function" && origin === "service" ? PURE_FUNCTION : "";
  const typeName = kind === "record" || kind === "list" || kind === "function" ? pure : className(value);
  const name = origin === "readonly" && DATA_KINDS.includes(kind) ? READONLY_DATA : typeName;
  const contents = level === "none" ? undefined : prefetch(membrane, value, kind, origin, level);
  if (contents !== undefined && kind === "record") shadowsOf(membrane.exports).forget(id);
  return contents === undefined ? ["ref", id, kind, name] : ["ref", id, kind, name, contents];
}

/** The keys and values of a record, or undefined if it is too large or not all of it can be prefetched. */
export function recordFields(
  { policy }: JavaScriptMembrane,
  record: object,
  origin: ExportOrigin | undefined,
  level: PrefetchLevel,
): [string[], unknown[]] | undefined {
  if (level !== "all" && largeRecords.has(record)) return undefined;
  const keys = Object.getOwnPropertyNames(record);
  if (keys.length > MAX_KEYS && level !== "all") return void largeRecords.add(record);
  // Prefetched fields have only string keys, so the guest's cache would lack these.
  if (hasWellKnownSymbol(record)) return undefined;
  const values: unknown[] = [];
  let chars = 0;
  for (const key of keys) {
    const value = policy.prefetchField(record, key, origin);
    if (value === ABSENT || key === "then") return undefined;
    chars += wireSize(value);
    values.push(value);
  }
  return level !== "all" && chars > MAX_PREFETCHED_CHARS ? undefined : [keys, values];
}

/**
 * A quicker `isRecord` and `recordFields` for the rows of a table. `keys` are those of a record that passed both, so
 * they are not hidden, and only a method could make this row a handle or a prototype. Undefined decides nothing.
 */
export function valuesOfLikeRecord(row: object, keys: readonly string[]): unknown[] | undefined {
  if (types.isProxy(row) || Object.getPrototypeOf(row) !== Object.prototype) return undefined;
  const values = dataFields(row, keys);
  if (!values || hasWellKnownSymbol(row) || Object.hasOwn(row, "constructor") || isRegisteredHandle(row))
    return undefined;
  let chars = 0;
  for (const value of values) chars += typeof value === "function" ? Infinity : wireSize(value);
  return chars <= MAX_PREFETCHED_CHARS && !("queryGate" in row) ? values : undefined;
}

function prefetch(
  membrane: JavaScriptMembrane,
  object: object,
  kind: RefKind,
  origin: ExportOrigin | undefined,
  level: PrefetchLevel,
): PrefetchedContents | undefined {
  const inner = level === "elements" && kind === "list" ? "shallow" : "none";
  const encodeAll = (values: readonly unknown[]) => values.map((value) => membrane.encode(value, origin, inner));
  if (kind === "record") {
    const fields = recordFields(membrane, object, origin, level);
    return fields && [fields[0], encodeAll(fields[1])];
  }
  if (kind !== "list") return undefined;
  const list = membrane.elementsOf(object as unknown[]);
  if (list.length > MAX_ITEMS) membrane.noteReadInParts(object as unknown[]);
  const items = shortItems(list);
  return items ? [encodeAll(items)] : list.length;
}

function shortItems(list: readonly unknown[]): unknown[] | undefined {
  if (list.length > MAX_ITEMS || Reflect.ownKeys(list).length !== list.length + 1) return undefined;
  const items = Array.from(list.keys(), (at) => (Object.hasOwn(list, at) ? ownValue(list, at) : ABSENT));
  if (items.some((item) => typeof item === "symbol")) return undefined;
  return items.reduce<number>((sum, item) => sum + wireSize(item), 0) <= MAX_PREFETCHED_CHARS ? items : undefined;
}

/** Only data and nested errors, which leaves out the clients and sockets that errors often hold. */
export function encodeErrorFields(membrane: JavaScriptMembrane, error: Error, depth = MAX_CAUSES): Wire {
  const fields: ([key: string, value: Wire] | [key: string, value: Wire, isHidden: true])[] = [];
  for (const key of DETAIL_NAMES) {
    // An error that a conversation has restored has the details without their mark.
    const { value, enumerable } = lookUp(error, key) ?? {};
    if (enumerable || !(isList(value) || isRecord(value)) || membrane.policy.hides(error, key)) continue;
    fields.push([key, membrane.encode(value, detailReader(error, key) && "history", "none"), true]);
  }
  for (const key of [...Object.keys(error), "cause", "errors"]) {
    if (!Object.hasOwn(error, key) || /^(name|message|stack)$/.test(key) || membrane.policy.hides(error, key)) continue;
    const value = Object.getOwnPropertyDescriptor(error, key)?.value;
    // A provider's own error holds the request and the response's headers.
    if (isObject(value) && error instanceof ModelError) continue;
    if (!isObject(value) || isList(value) || isRecord(value) || types.isDate(value)) {
      fields.push([key, membrane.encode(value, undefined, "none")]);
    } else if (isError(value) && depth > 0) {
      fields.push([key, membrane.encodeError(value, encodeErrorFields(membrane, value, depth - 1))]);
    }
  }
  return fields;
}
