import { types } from "node:util";
import { isAgentMade } from "../values/agent-code.js";
import { isPlainObject } from "../values/kinds.js";

/**
 * Replaces the instances that are still in the sandbox, such as a library's `Decimal`, by their JSON form or their
 * fields. The host has only a proxy for each, which `inspect` would show as `{}`.
 */
export function withInstancesAsData(root: unknown, maxDepth: number): unknown {
  const copies = new Map<object, unknown>();
  let hasInstance = false;

  function copy(value: unknown, depth: number): unknown {
    if (typeof value !== "object" || value === null || depth > maxDepth) return value;
    if (copies.has(value)) return copies.get(value);
    const member = (inner: unknown) => copy(inner, depth + 1);
    const remember = <T>(made: T) => copies.set(value, made) && made;
    if (types.isMap(value)) {
      const map = remember(new Map());
      for (const [key, inner] of value) map.set(member(key), member(inner));
      return map;
    }
    if (types.isSet(value)) {
      const set = remember(new Set());
      for (const inner of value) set.add(member(inner));
      return set;
    }
    const isInstance = types.isProxy(value) && isAgentMade(value);
    if (!isInstance && !Array.isArray(value) && !isPlainObject(value)) return value;
    hasInstance ||= isInstance;
    const toJSON = isInstance && Reflect.get(value, "toJSON");
    if (typeof toJSON === "function") return remember(member(toJSON.call(value)));
    const fields = remember(Array.isArray(value) ? new Array(value.length) : {});
    for (const [key, found] of Object.entries(Object.getOwnPropertyDescriptors(isInstance ? { ...value } : value))) {
      Reflect.defineProperty(fields, key, "value" in found ? { ...found, value: member(found.value) } : found);
    }
    return fields;
  }

  const copied = copy(root, 0);
  return hasInstance ? copied : root;
}
