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
  if (family === "Temporal") return ["temporal", [], type, String(object)];
  if (family !== "Intl" || type === "Locale") return undefined;
  return ["intl", [], type, JSON.stringify((object as Intl.Collator).resolvedOptions())];
}
