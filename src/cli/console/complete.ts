import { findProperty, isIdentifier } from "../../values/kinds.js";

const MAX_KEYS = 10_000;
const PROPERTY_CHAIN = /(?<![\w$.\])'"`])(?:[a-z_$][\w$]*\??\.)*[\w$]*$/i;

/** Completes the name or the chain of properties before the cursor. No getter of the user's is run. */
export function complete(variables: Record<string, unknown>, line: string): [matches: string[], start: string] {
  const isProse = /^\s*([>%]|[\w$]+\s*(:.*)?<-)/.test(line) && !/\$\{[^}]*$/.test(line);
  const chain = isProse ? undefined : PROPERTY_CHAIN.exec(line.slice(-500))?.[0];
  if (!chain) return [[], ""];
  const path = chain.split(/\??\./);
  const start = path.pop() as string;
  const [root, ...rest] = path;
  const first = root === undefined ? undefined : root in variables ? variables[root] : Reflect.get(globalThis, root);
  const owner = rest.reduce((value, key) => findProperty(Object(value), key)?.value, first);
  const names = root === undefined ? [variables, globalThis].flatMap(propertyNames) : propertyNames(owner);
  const stem = chain.slice(0, chain.length - start.length);
  const matches = names.filter((name) => name.startsWith(start) && isIdentifier(name) && !name.startsWith("__"));
  return [[...new Set(matches)].sort().map((name) => stem + name), chain];
}

function propertyNames(value: unknown): string[] {
  const names: string[] = [];
  let holder = value === null || value === undefined ? null : Object(value);
  // Skip the own keys of these values: they are indices, and there may be millions.
  if (Array.isArray(value) || typeof value === "string" || ArrayBuffer.isView(value)) {
    holder = Object.getPrototypeOf(value);
  }
  for (; holder && holder !== Object.prototype; holder = Object.getPrototypeOf(holder)) {
    names.push(...Object.getOwnPropertyNames(holder).slice(0, MAX_KEYS));
  }
  return names;
}
