// What the writer needs to know of built-in values and prototypes. This file also runs inside the sandbox.
import type { SavedNode } from "./graph.js";

const { getPrototypeOf, getOwnPropertyDescriptor } = Reflect;

export const ownValue = (object: object, key: PropertyKey): unknown => getOwnPropertyDescriptor(object, key)?.value;

/** Jest and the like have built-in prototypes of their own. */
export const isObjectPrototype = (object: object) =>
  getPrototypeOf(object) === null && Object.hasOwn(object, "isPrototypeOf");

export function constructorOf(prototype: object): object | undefined {
  const found = ownValue(prototype, "constructor");
  return typeof found === "function" && ownValue(found, "prototype") === prototype ? found : undefined;
}

export function instanceName(prototype: object): string {
  for (let at: object | null = prototype; at; at = getPrototypeOf(at)) {
    const name = ownValue(constructorOf(at) ?? {}, "name") || ownValue(at, Symbol.toStringTag);
    if (typeof name === "string") return name.slice(0, 60);
  }
  return "Object";
}

/** A text that an object has or inherits. A getter counts as none. */
export function inheritedText(object: object, key: PropertyKey): string {
  for (let at: object | null = object; at; at = getPrototypeOf(at)) {
    const found = getOwnPropertyDescriptor(at, key);
    if (found) return typeof found.value === "string" ? found.value : "";
  }
  return "";
}

export function primitiveNode(value: unknown): SavedNode {
  if (value === undefined) return ["undefined", []];
  if (typeof value === "bigint") return ["bigint", [], String(value)];
  if (typeof value !== "symbol") return ["number", [], Object.is(value, -0) ? "-0" : String(value)];
  const key = Symbol.keyFor(value);
  if (key !== undefined) return ["symbol", [], "registered", key];
  const name = value.description?.replace(/^Symbol\./, "") ?? "";
  return ownValue(Symbol, name) === value
    ? ["symbol", [], "wellKnown", name]
    : ["symbol", [], "unique", value.description ?? ""];
}

/** Built-in objects that hide their contents, but can be made again from a text. */
export function textNode(object: object, prototype: object): SavedNode | undefined {
  const [family, type = ""] = String(ownValue(prototype, Symbol.toStringTag)).split(".");
  if (family === "URL" || family === "URLSearchParams") return ["url", [], family, String(object)];
  if (family === "Temporal") {
    // A duration's text carries whole seconds out of its smaller units.
    const { milliseconds = 0, microseconds = 0, nanoseconds = 0 } = object as Record<string, number>;
    const isExact = Math.max(...[milliseconds, microseconds, nanoseconds].map(Math.abs)) < 1000;
    return isExact ? ["temporal", [], type, String(object)] : undefined;
  }
  if (family !== "Intl" || type === "Locale") return undefined;
  const format = object as Intl.DateTimeFormat;
  // `hour12` would override the `hourCycle` that it was derived from.
  const { hour12, ...options } = format.resolvedOptions();
  // Some formats of dates have options that do not give them back.
  const isExact =
    type !== "DateTimeFormat" ||
    new Intl.DateTimeFormat(options.locale, options as object).format(0) === format.format(0);
  return isExact ? ["intl", [], type, JSON.stringify(options)] : undefined;
}
