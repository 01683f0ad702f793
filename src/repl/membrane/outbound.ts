import { types } from "node:util";
import { ModelError } from "../../values/errors.js";
import { handleKind } from "../../values/handles.js";
import { ownValue } from "../../values/inspect-short.js";
import { className, findProperty, isObject, isPlainObject } from "../../values/kinds.js";
import type { AllowList } from "../policy/allow-list.js";
import { type Contents, PURE_FUNCTION, type RefKind } from "../quickjs/messages.js";
import { encodeLeaf, errorType, isJsonPrimitive, type Wire } from "../wire.js";
import { ABSENT, isForbidden } from "./reach.js";
import type { Origin, Refs } from "./refs.js";
import type { StandIns } from "./stand-ins.js";

/** How much of an object is sent along with a reference to it. */
export type Amount = "none" | "little" | "small" | "all";

const MAX_KEYS = 64;
const MAX_ITEMS = 16;
/** For contents that were not asked for. */
const MAX_UNASKED_CHARS = 10_000;
const MAX_CAUSES = 4;
const NOTHING = Object.freeze(Object.create(null));

/** Counting the keys of a large object takes long, so it is done once. */
const manyKeyed = new WeakSet<object>();

export const weightOf = (value: unknown): number =>
  typeof value === "string"
    ? value.length
    : ArrayBuffer.isView(value) || value instanceof ArrayBuffer
      ? value.byteLength
      : 8;

export const isList = (value: unknown): value is unknown[] =>
  Array.isArray(value) && !types.isProxy(value) && Object.getPrototypeOf(value) === Array.prototype;

/** Every handle has one of these, and looking for them is much quicker than finding out. */
const mayBeHandle = (object: object) =>
  ("complete" in object || "doGenerate" in object || "open" in object || "name" in object) && handleKind(object);

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  !types.isProxy(value) && isPlainObject(value) && !isForbidden(value) && !mayBeHandle(value);

/** Whether it has one of the symbols that cross. */
const hasProtocol = (record: object) =>
  Symbol.iterator in record ||
  Symbol.asyncIterator in record ||
  Symbol.toPrimitive in record ||
  Symbol.toStringTag in record;

function kindOf(object: object): RefKind {
  if (typeof object === "function") return "function";
  if (Array.isArray(object)) return isList(object) ? "list" : "array";
  if (types.isProxy(object)) return "object";
  if (isRecord(object)) return "record";
  if (types.isMap(object)) return "map";
  if (types.isSet(object)) return "set";
  return findProperty(object, "next") && findProperty(object, Symbol.iterator) ? "iterator" : "object";
}

/** Encodes host values for the guest. It runs no getter. */
export class Outbound {
  constructor(
    readonly refs: Refs,
    private readonly standIns: StandIns,
    private readonly properties: AllowList | undefined,
  ) {}

  /** Whether the `properties` policy lets agent code use a key. */
  allows(object: object, key: PropertyKey, origin: Origin | undefined): boolean {
    if (!this.properties || typeof key !== "string" || origin === "service" || origin === "history") return true;
    return (Array.isArray(object) && /^(\d+|length)$/.test(key)) || this.properties.allows(key);
  }

  encode(value: unknown, origin?: Origin, amount: Amount = "little"): Wire {
    if (isJsonPrimitive(value)) return value;
    if (value === ABSENT) return ["absent"];
    if (!isObject(value) && typeof value !== "symbol") return encodeLeaf(value) as Wire;
    const proxy = types.isProxy(value);
    const special = this.standIns.wireOf(value) ?? (proxy ? undefined : encodeLeaf(value));
    if (special !== undefined) return special;
    if (typeof value === "symbol") return ["ref", this.refs.idOf(value), "symbol", value.description ?? ""];
    if (!proxy && isForbidden(value)) return ["ref", this.refs.idOf(NOTHING), "object", "Unavailable"];
    if (types.isPromise(value)) {
      // The agent may be stopped before it can listen, and the rejection must not end the process.
      Promise.prototype.then.call(value, undefined, () => {});
      return ["promise", this.refs.idOf(value, origin)];
    }
    if (!proxy && (value instanceof Error || types.isNativeError(value))) return this.#error(value, MAX_CAUSES);

    const id = this.refs.idOf(value, origin);
    const kind = kindOf(value);
    const known = this.refs.originOf(id);
    const pure = kind === "function" && known === "service" ? PURE_FUNCTION : "";
    const name = kind === "record" || kind === "list" || kind === "function" ? pure : className(value);
    const contents = amount === "none" ? undefined : this.#contents(value, kind, known, amount);
    return contents === undefined ? ["ref", id, kind, name] : ["ref", id, kind, name, contents];
  }

  /** The keys and values of a record, if all are plain data that the agent may use. */
  fields(record: object, origin: Origin | undefined, amount: Amount): [string[], unknown[]] | undefined {
    if (amount !== "all" && manyKeyed.has(record)) return undefined;
    const keys = Object.getOwnPropertyNames(record);
    if (keys.length > MAX_KEYS && amount !== "all") return void manyKeyed.add(record);
    if (hasProtocol(record)) return undefined;
    const values: unknown[] = [];
    let weight = 0;
    for (const key of keys) {
      const found = Object.getOwnPropertyDescriptor(record, key) as PropertyDescriptor;
      if (!found.enumerable || !("value" in found)) return undefined;
      if (key === "then" || !this.allows(record, key, origin)) return undefined;
      weight += weightOf(found.value);
      values.push(found.value);
    }
    return amount !== "all" && weight > MAX_UNASKED_CHARS ? undefined : [keys, values];
  }

  #contents(object: object, kind: RefKind, origin: Origin | undefined, amount: Amount): Contents | undefined {
    // The elements of a list that was asked for come with their own contents, as they would in a page.
    const inner = amount === "small" && kind === "list" ? "little" : "none";
    const encodeAll = (values: readonly unknown[]) => values.map((value) => this.encode(value, origin, inner));
    if (kind === "record") {
      const fields = this.fields(object, origin, amount);
      return fields && [fields[0], encodeAll(fields[1])];
    }
    if (kind !== "list") return undefined;
    const items = shortItems(object as unknown[]);
    return items ? [encodeAll(items)] : (object as unknown[]).length;
  }

  /** A copy without the stack, which names host paths, and without the clients and sockets that errors drag along. */
  #error(error: Error, depth: number): Wire {
    const fields: [string, Wire][] = [];
    const nested = (value: unknown) =>
      value instanceof Error && depth > 0 ? this.#error(value, depth - 1) : undefined;
    for (const key of [...Object.keys(error), "cause", "errors"]) {
      if (!Object.hasOwn(error, key) || /^(name|message|stack)$/.test(key) || !this.allows(error, key, undefined))
        continue;
      const value = Object.getOwnPropertyDescriptor(error, key)?.value;
      // A provider's own error holds the request and the response's headers.
      if (isObject(value) && error instanceof ModelError) continue;
      const data = !isObject(value) || isList(value) || isRecord(value) || types.isDate(value);
      const wire = data ? this.encode(value, undefined, "none") : nested(value);
      if (wire !== undefined) fields.push([key, wire]);
    }
    return ["error", this.refs.idOf(error), errorType(error), String(error.name), String(error.message), fields];
  }
}

function shortItems(list: readonly unknown[]): unknown[] | undefined {
  if (list.length > MAX_ITEMS || Reflect.ownKeys(list).length !== list.length + 1) return undefined;
  const items = Array.from(list.keys(), (at) => (Object.hasOwn(list, at) ? ownValue(list, at) : ABSENT));
  const plain = items.every((item) => typeof item !== "symbol");
  return plain && items.reduce<number>((sum, item) => sum + weightOf(item), 0) <= MAX_UNASKED_CHARS ? items : undefined;
}
