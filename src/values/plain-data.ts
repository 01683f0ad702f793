// Walks over plain data: records, arrays, maps and sets. Nothing here runs a getter or a proxy's trap.

import { types } from "node:util";
import { isAgentMade, markAgentMade } from "./agent-code.js";
import { ownValue } from "./inspect-short.js";
import { className, isObject, isPlainObject } from "./kinds.js";

export function isContainer(value: unknown): value is object {
  if (typeof value !== "object" || value === null || types.isProxy(value)) return false;
  if (isPlainObject(value)) return true;
  const kind = Array.isArray(value) ? "Array" : types.isMap(value) ? "Map" : types.isSet(value) && "Set";
  return kind !== false && className(value) === kind;
}

export const isCollection = (value: unknown): value is unknown[] | Map<unknown, unknown> | Set<unknown> =>
  Array.isArray(value) || types.isMap(value) || types.isSet(value);

/** The first members of an object. Those of a map or a set are named as code would reach them. */
export function* membersOf(object: object, max = Infinity): Generator<[key: string | number, member: unknown]> {
  let at = 0;
  if (Array.isArray(object)) for (; at < Math.min(object.length, max); at++) yield [at, ownValue(object, at)];
  else if (types.isMap(object) || types.isSet(object)) {
    for (const [key, value] of (types.isMap(object) ? Map : Set).prototype.entries.call(object as never)) {
      if (at >= max) return;
      if (key !== value) yield [`keys()[${at}]`, key];
      yield [`values()[${at++}]`, value];
    }
  } else for (const key of Object.keys(object).slice(0, max)) yield [key, ownValue(object, key)];
}

const PROBE = { values: 1_000, members: 100 };

type ObjectTest = (object: object) => boolean;

/** Whether a value, or one of its first members, passes the test. `isOpaque` objects are not looked into. */
export function holdsAny(root: unknown, test: ObjectTest, isOpaque?: ObjectTest): boolean {
  if (!isObject(root)) return false;
  const found = new Set([root]);
  let left = PROBE.values;
  for (const object of found) {
    if (test(object)) return true;
    if (left <= 0 || !isContainer(object) || isOpaque?.(object)) continue;
    for (const [, member] of membersOf(object, PROBE.members)) {
      left--;
      if (isObject(member)) found.add(member);
    }
  }
  return false;
}

/**
 * Replaces objects at any depth. It changes nothing: each container that leads to a replaced object is copied.
 * `replace` returns undefined for an object that stays, which is then searched in turn.
 */
export function replaceDeep(root: unknown, replace: (object: object) => unknown): unknown {
  if (!isObject(root)) return root;
  const results = new Map<unknown, unknown>();
  const holders = new Map<object, object[]>([[root, []]]);
  for (const object of holders.keys()) {
    const replacement = replace(object);
    if (replacement !== undefined && replacement !== object) results.set(object, replacement);
    if (replacement !== undefined || !isContainer(object)) continue;
    for (const [, member] of membersOf(object)) {
      if (isObject(member) && !holders.get(member)?.push(object)) holders.set(member, [object]);
    }
  }
  const copied: object[] = [];
  for (const changed of results.keys()) {
    for (const holder of holders.get(changed as object) ?? []) {
      if (results.has(holder)) continue;
      results.set(holder, emptyLike(holder));
      copied.push(holder);
    }
  }
  const resultOf = (value: unknown) => results.get(value) ?? value;
  for (const from of copied) {
    fill(results.get(from) as object, from, resultOf);
    if (isAgentMade(from)) markAgentMade(results.get(from) as object);
  }
  return resultOf(root);
}

function emptyLike(container: object): object {
  if (Array.isArray(container)) return new Array(container.length);
  if (types.isMap(container)) return new Map();
  return types.isSet(container) ? new Set() : Object.create(Object.getPrototypeOf(container));
}

function fill(to: object, from: object, convert: (member: unknown) => unknown): void {
  if (to instanceof Map) for (const [key, value] of from as typeof to) to.set(convert(key), convert(value));
  else if (to instanceof Set) for (const value of from as typeof to) to.add(convert(value));
  else {
    for (const key of Reflect.ownKeys(from)) {
      const found = Object.getOwnPropertyDescriptor(from, key) as PropertyDescriptor;
      Object.defineProperty(to, key, "value" in found ? { ...found, value: convert(found.value) } : found);
    }
  }
}
