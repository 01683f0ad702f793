import { types } from "node:util";
import { userDescriptionOf } from "../../values/built-in-description.js";
import { JazError } from "../../values/errors.js";
import { handleKind } from "../../values/handles.js";
import { GETTER, ownValue, sizeOf } from "../../values/inspect-short.js";
import { className, isObject, isPlainObject } from "../../values/kinds.js";
import { dataOf, isView } from "../../values/readonly-view.js";
import { shortHash } from "./wording.js";

// Journals store these hashes, so the hash of a value must never change. If previews come to show more of a value, add
// a second hash beside this one.

const TEXT_END_CHARS = 2_000;
const WHOLE = { items: Infinity, values: 4_000 };
/** Limits for the first members of a value too large for `WHOLE`: one narrow, deep pass and one wide, shallow pass. */
const SAMPLES = [
  { items: 3, values: 400 },
  { items: 10, values: 100 },
];
const SPREAD_ROWS = 16;
const ROW = { items: 3, values: 100 };
const SAMPLED_KEYS = 100;
const MAX_DEPTH = 12;

/** A reply that holds no code is reported as a `SyntaxError`. */
export const isRuntimeError = (value: unknown): boolean => value instanceof JazError || value instanceof SyntaxError;

/** Only the names of an instance's public members count, since values such as a connection differ by process. */
function memberNames(instance: object): string[] {
  const names = new Set<string>();
  let holder: object | null = instance;
  for (let depth = 0; holder && holder !== Object.prototype && depth < MAX_DEPTH; depth++) {
    for (const name of Object.getOwnPropertyNames(holder).slice(0, SAMPLED_KEYS))
      if (!name.startsWith("_")) names.add(name);
    holder = Object.getPrototypeOf(holder);
  }
  return [...names].sort();
}

function leafOf(value: unknown): string | undefined {
  if (typeof value === "string") {
    const long = value.length > 2 * TEXT_END_CHARS;
    return `text ${value.length} ${long ? value.slice(0, TEXT_END_CHARS) + value.slice(-TEXT_END_CHARS) : value}`;
  }
  if (!isObject(value)) return value === GETTER ? "getter" : `${typeof value} ${String(value)}`;
  const described = userDescriptionOf(value);
  if (described !== undefined) return `described ${described}`;
  if (isView(value)) return leafOf(dataOf(value));
  if (typeof value === "function") return "function";
  if (handleKind(value)) return "opaque";
  if (types.isDate(value)) return `date ${value.getTime()}`;
  if (types.isRegExp(value)) return `pattern ${value.source} ${value.flags}`;
  if (types.isAnyArrayBuffer(value)) return `buffer ${value.byteLength}`;
  if (value instanceof Error)
    return `error ${value.name} ${isRuntimeError(value) ? "" : String(ownValue(value, "message"))}`;
  const holdsData = [Array.isArray, isPlainObject, types.isTypedArray, types.isMap, types.isSet].some((is) =>
    is(value),
  );
  // The fields of an instance may be those of a connection, which differ in each process.
  return holdsData ? undefined : `instance ${className(value)}`;
}

/** The size of a collection or a record, and then its first members. */
function* membersOf(given: object, items: number): Generator<unknown> {
  const holder = dataOf(given);
  if (isPlainObject(holder)) {
    const keys = Object.keys(holder);
    yield `record of ${keys.length}`;
    for (const key of keys.slice(0, Math.max(items, SAMPLED_KEYS))) yield* [key, ownValue(holder, key)];
    return;
  }
  const size = sizeOf(holder);
  yield `${types.isMap(holder) ? "map" : types.isSet(holder) ? "set" : "list"} of ${size}`;
  const entries = types.isMap(holder)
    ? Map.prototype.entries.call(holder)
    : types.isSet(holder) && Set.prototype.values.call(holder);
  for (let at = 0; at < Math.min(size, items); at++) yield entries ? entries.next().value : ownValue(holder, at);
}

/** Adds to `tokens`, and returns false if the value has more parts than the limits allow. */
function walk(root: unknown, limits: typeof WHOLE, tokens: string[]): boolean {
  let left = limits.values;
  const visit = (value: unknown, depth: number): boolean => {
    if (--left < 0) return false;
    const leaf = leafOf(value) ?? (depth > MAX_DEPTH ? "deeper" : undefined);
    if (leaf !== undefined) return tokens.push(leaf) > 0;
    for (const member of membersOf(value as object, limits.items)) if (!visit(member, depth + 1)) return false;
    return true;
  };
  return visit(root, 0);
}

/** A hash of all that a preview could show of a value, independent of any release's wording. Runs no getter. */
export function outlineOf(value: unknown): string {
  const tokens: string[] = [];
  try {
    // Node's own classes gain methods with its versions.
    if (leafOf(value)?.startsWith("instance ") && !(className(value as object) in globalThis))
      tokens.push(...memberNames(value as object));
    if (!walk(value, WHOLE, tokens)) {
      tokens.length = 0;
      for (const member of membersOf(value as object, 10)) for (const limits of SAMPLES) walk(member, limits, tokens);
      // A preview infers the row type from samples spread over the whole list.
      if (Array.isArray(value)) {
        for (let part = 1; part <= SPREAD_ROWS; part++)
          walk(ownValue(value, Math.ceil((part * value.length) / SPREAD_ROWS) - 1), ROW, tokens);
      }
    }
  } catch {
    tokens.push("unreadable");
  }
  return shortHash(JSON.stringify(tokens));
}
