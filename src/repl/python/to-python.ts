import { types } from "node:util";
import { isAgentMade } from "../../values/agent-code.js";
import { handleKind } from "../../values/handles.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import type { AllowList } from "../policy/allow-list.js";
import { define, encodeLeaf, type Wire } from "../wire.js";
import type { StandIns } from "./stand-ins.js";

/** A value that is already a wire, among those that are yet to be encoded. */
export class Written {
  constructor(readonly wire: Wire) {}
}

/** Values that Python gets as a list of its own, as opposed to an array by reference. */
export class Copied {
  constructor(readonly values: readonly unknown[]) {}
}

export const NOTHING = new Written(["absent"]);

// Contents come along with a reference while they are small, which spares a crossing for each field.
const DEPTH = 3;
const MAX_MEMBERS = 64;
const MAX_STRING = 4096;
const CHARS_PER_MESSAGE = 1_000_000;
const DICT_METHODS = "get keys values items pop popitem update clear copy setdefault".split(" ");

const isBytes = (value: object) => types.isUint8Array(value) || types.isArrayBuffer(value) || types.isDataView(value);

function kindOf(value: unknown): "list" | "dict" | "set" | "function" | "object" {
  if (typeof value === "function") return "function";
  if (Array.isArray(value) || types.isTypedArray(value)) return "list";
  if (types.isMap(value)) return "dict";
  if (types.isSet(value)) return "set";
  if (!isObject(value) || (types.isProxy(value) && isAgentMade(value)) || !isPlainObject(value)) return "object";
  // With a `get` of its own, say, it is no dict.
  const acts = (name: string) =>
    name in value && typeof Object.getOwnPropertyDescriptor(value, name)?.value === "function";
  const iterates = Symbol.iterator in value || Symbol.asyncIterator in value;
  return iterates || DICT_METHODS.some(acts) || acts("then") || handleKind(value) ? "object" : "dict";
}

/** Ids are never used twice, so a stand-in that strays into another invoke finds nothing there. */
let lastId = 0;

/** The host values that one invoke's Python code holds, and how they are written for it. */
export class ToPython {
  /** The REPL's own objects, such as history entries. No policy covers them, and their fields are never cached. */
  isOurs: (object: object) => boolean = () => false;
  /** What the agent last called a function, for messages. */
  readonly names = new WeakMap<object, string>();
  readonly #ids = new Map<unknown, number>();
  readonly #values = new Map<number, unknown>();
  readonly #large = new WeakSet<object>();
  #room = 0;

  constructor(
    private readonly standIns: StandIns,
    readonly properties: AllowList | undefined,
  ) {}

  hides(object: object, key: string): boolean {
    return this.properties !== undefined && !this.properties.allows(key) && !this.isOurs(object);
  }

  idOf(value: unknown): number {
    const known = this.#ids.get(value);
    if (known !== undefined) return known;
    this.#ids.set(value, ++lastId);
    this.#values.set(lastId, value);
    return lastId;
  }

  held(id: number): unknown {
    if (!this.#values.has(id)) throw new TypeError("This object was given to another invoke.");
    return this.#values.get(id);
  }

  /** Gives the values that these stood for. */
  release(ids: readonly number[]): unknown[] {
    return ids.map((id) => {
      const value = this.#values.get(id);
      this.#ids.delete(value);
      this.#values.delete(id);
      return value;
    });
  }

  encode(value: unknown): Wire {
    this.#room = CHARS_PER_MESSAGE;
    return this.#wire(value, DEPTH);
  }

  /** Up to `count` items of a list, and at least one if there is one. */
  page(list: ArrayLike<unknown>, start: number, count: number): Wire {
    this.#room = CHARS_PER_MESSAGE;
    return this.#items(list, start, count, DEPTH);
  }

  #items(list: ArrayLike<unknown>, start: number, count: number, depth: number): Wire {
    const items: Wire[] = [];
    const end = Math.min(start + count, list.length);
    for (let at = start; at < end && (at === start || this.#room > 0); at++) items.push(this.#wire(list[at], depth));
    return ["list", this.idOf(list), list.length, start, items];
  }

  #wire(value: unknown, depth: number): Wire {
    this.#room -= typeof value === "string" ? value.length + 8 : 8;
    if (value === undefined || value === null) return null;
    if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) return ["number", String(value)];
    if (typeof value === "symbol") return ["object", this.idOf(value)];
    if (!isObject(value)) return encodeLeaf(value) as Wire;
    const own = this.standIns.idOf(value);
    if (own !== undefined) return ["own", own];
    const special = this.#special(value, depth);
    if (special !== undefined) return special;

    const kind = kindOf(value);
    const whole = depth > 0 && this.#room > 0 && !types.isProxy(value);
    if (whole && kind === "dict") return this.#fields(value, depth - 1) ?? [kind, this.idOf(value)];
    if (whole && kind === "list" && (value as unknown[]).length <= MAX_MEMBERS) {
      return this.#items(value as unknown[], 0, MAX_MEMBERS, depth - 1);
    }
    return [kind, this.idOf(value)];
  }

  #special(value: object, depth: number): Wire | undefined {
    if (types.isProxy(value) || isPlainObject(value) || Array.isArray(value)) return undefined;
    if (value instanceof Written) return value.wire;
    if (value instanceof Copied) return ["values", value.values.map((member) => this.#wire(member, depth))];
    if (types.isPromise(value)) return ["promise", this.idOf(value), null];
    if (value instanceof Error) return ["error", this.idOf(value), String(value.name), String(value.message)];
    if (isBytes(value)) return encodeLeaf(value);
    // A datetime ends at the year 9999, and none is invalid.
    const fits = types.isDate(value) && value.getUTCFullYear() >= 1 && value.getUTCFullYear() <= 9999;
    return fits ? ["date", String(value.getTime())] : undefined;
  }

  /** Undefined unless all of the record can be sent without running any of its code. */
  #fields(record: object, depth: number): Wire | undefined {
    if (this.#large.has(record) || this.isOurs(record)) return undefined;
    const map = types.isMap(record) ? record : undefined;
    if (map && map.size > MAX_MEMBERS) return undefined;
    const keys: unknown[] = map ? [...map.keys()] : Object.keys(record);
    if (keys.length > MAX_MEMBERS) return void this.#large.add(record);
    const values: unknown[] = [];
    for (const key of keys) {
      // JSON would move a Map's keys that look like indexes to the front.
      if (typeof key !== "string" || (map ? /^\d/.test(key) : this.hides(record, key))) return undefined;
      const found = map ? { value: map.get(key) } : Object.getOwnPropertyDescriptor(record, key);
      if (!found || !("value" in found)) return undefined;
      const { value } = found;
      if (typeof value === "string" ? value.length > MAX_STRING : isObject(value) && isBytes(value)) return undefined;
      if (typeof value === "function") this.names.set(value, key);
      values.push(value);
    }
    const fields: Record<string, Wire> = {};
    const tagged: string[] = [];
    (keys as string[]).forEach((key, at) => {
      const wire = this.#wire(values[at], depth);
      if (key in fields) define(fields, key, wire);
      else fields[key] = wire;
      if (Array.isArray(wire)) tagged.push(key);
    });
    return ["dict", this.idOf(record), fields, tagged];
  }
}
