import { createHash } from "node:crypto";
import { types } from "node:util";
import { isAgentMade } from "../values/agent-code.js";
import { className, isObject, isPlainObject } from "../values/kinds.js";
import { dataOf } from "../values/readonly-view.js";

/** A hash of data that is the same in every process. Key order does not count, and shared parts are read once. */
export function fingerprint(root: unknown): string {
  const hash = createHash("sha256");
  const seen = new Map<object, number>();
  const queue: [value: unknown, inInstance: boolean][] = [[root, false]];
  const add = (kind: string, text = "") => hash.update(`${kind}:${text.length}:${text}`);
  for (const [given, inInstance] of queue) {
    const value = dataOf(given);
    const addAll = (kind: string, members: readonly unknown[], inside = inInstance) => {
      add(kind, String(members.length));
      members.forEach((member) => void queue.push([member, inside]));
    };
    if (!isObject(value)) add(typeof value, String(value));
    else if (seen.has(value)) add("again", String(seen.get(value)));
    else {
      seen.set(value, seen.size);
      const opened = !inInstance && typeof value !== "function";
      // An instance of the agent's own class is a proxy, whose fields have to be read through its traps.
      if (types.isProxy(value)) addAll("proxy", opened && isAgentMade(value) ? sortedEntries(value) : [], true);
      else if (Array.isArray(value)) addAll("array", value);
      else if (isPlainObject(value)) addAll("object", sortedEntries(value));
      else if (types.isMap(value) || types.isSet(value)) addAll("collection", [...value]);
      else if (types.isDate(value)) add("date", String(value.getTime()));
      else if (types.isTypedArray(value)) add("bytes", String(value.byteLength)).update(value);
      else if (types.isAnyArrayBuffer(value)) addAll("buffer", [new Uint8Array(value)]);
      else if (isNamedByText(value)) add(className(value), String(value));
      // An instance's fields count. An instance inside it counts only by class: it may be a connection, say.
      else addAll(`instance of ${className(value)}`, opened ? fieldsOf(value) : [], true);
    }
  }
  return hash.digest("hex").slice(0, 32);
}

const isNamedByText = (value: object) =>
  value instanceof URL || value instanceof URLSearchParams || types.isRegExp(value);

const sortedEntries = (object: object) =>
  Object.keys(object)
    .sort()
    .flatMap((key) => [key, Reflect.get(object, key)]);

/** No getter runs, and an error's stack is left out because it names files. */
const fieldsOf = (instance: object) =>
  Object.getOwnPropertyNames(instance)
    .filter((key) => key !== "stack")
    .sort()
    .flatMap((key) => [key, Object.getOwnPropertyDescriptor(instance, key)?.value]);

/** Makes ids from a hash of some parts and a count of how often the same parts have been seen. */
export class OccurrenceCounter {
  readonly #counts = new Map<string, number>();

  idFor(parts: readonly unknown[]): string {
    const alike = fingerprint(parts);
    const occurrence = this.#counts.get(alike) ?? 0;
    this.#counts.set(alike, occurrence + 1);
    return `${alike}-${occurrence}`;
  }
}
