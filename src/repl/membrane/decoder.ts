import { markAgentMade, registerBuiltIn } from "../../values/agent-code.js";
import type { DataNode, EncodedValues } from "../channel/messages.js";
import { decodeKey, decodeWith, define, encodeLeaf, rebuildError, type Wire } from "../channel/wire.js";
import type { HostFunction, MessageContents } from "./language.js";
import type { Membrane } from "./membrane.js";
import { ABSENT } from "./reflection.js";

const builtInWrappers = new Map<unknown, object>();
const builtInWires = new WeakMap<object, Wire>();

/** For a result of `wrapBuiltIn`: the wire that gives a JavaScript guest its own constructor back. */
export const builtInWire = (value: object | symbol): Wire | undefined => builtInWires.get(value as object);

/** The agent's `Number` or `Object` on the host. It acts as the real constructor, which must stay out of reach. */
function wrapBuiltIn(real: unknown): unknown {
  if (typeof real !== "function" || builtInWrappers.has(real)) return builtInWrappers.get(real);
  const wrapper = function (...args: unknown[]) {
    return new.target ? Reflect.construct(real, args) : real(...args);
  }.bind(undefined);
  define(wrapper, "name", real.name, false);
  define(wrapper, Symbol.hasInstance, (value: unknown) => value instanceof real, false);
  registerBuiltIn(Object.freeze(wrapper), real);
  builtInWires.set(wrapper, encodeLeaf(real) as Wire);
  builtInWrappers.set(real, wrapper);
  return wrapper;
}

function createLeaf(wire: Wire): object {
  const leaf = decodeWith(wire, () => undefined);
  if (typeof leaf !== "object" || leaf === null) throw new TypeError("This is no date, pattern or binary data.");
  return leaf;
}

function createEmpty(node: DataNode, { imports, language }: Membrane): object {
  if (node[0] === "array") return [];
  if (node[0] === "map") return new Map();
  if (node[0] === "set") return new Set();
  if (node[0] === "leaf") return createLeaf(node[2]);
  if (node[0] !== "error") return {};
  const [, , type, name, message, id] = node;
  const create = () => {
    const error = rebuildError(type, String(name), String(message));
    // The real stack would only point at this file.
    define(error, "stack", `${error.name}: ${error.message}`, false);
    return error;
  };
  return language.importsErrors ? imports.objectFor(id as number, create) : create();
}

function fillCollection(object: object, members: readonly unknown[]): void {
  if (Array.isArray(object)) {
    for (const member of members) {
      if (member === ABSENT) object.length++;
      else object.push(member);
    }
  } else if (object instanceof Set) for (const member of members) object.add(member);
  else if (object instanceof Map)
    for (let at = 0; at < members.length; at += 2) object.set(members[at], members[at + 1]);
}

/** Decodes what the guest sent, trusting none of it: data as copies, and references through the two tables. */
export function decodeValues(membrane: Membrane, [nodes, wires]: EncodedValues, contents?: MessageContents) {
  if (nodes.length === 0 && wires.every((wire) => typeof wire !== "object")) return wires as unknown[];
  const { exports, imports, language, policy } = membrane;
  // All objects exist before any is filled, so that they can refer to each other in cycles.
  const objects = nodes.map((node) => createEmpty(node, membrane));
  const isCopyOnly = (node: DataNode) => (node[0] === "error" ? language.importsErrors : node[2] === true);
  if (contents && nodes.length > 0) {
    contents.copies = objects;
    contents.copyOnly = new Set(objects.filter((_, at) => isCopyOnly(nodes[at] as DataNode)));
  }
  const decodeTagged = (wire: readonly Wire[]): unknown => {
    const [tag, id] = wire;
    if (typeof id !== "number") return undefined;
    if (tag === "node") return objects[id];
    if (tag === "own") return imports.proxyFor(id, wire.slice(2));
    if (tag === "promise") return imports.promiseFor(id);
    contents?.exportIds.push(id);
    const object = exports.get(id);
    if (tag !== "method" || !language.bindMethod) return object;
    return language.bindMethod(object as HostFunction, exports.get(wire[2]));
  };
  const decode = (wire: Wire | undefined) => {
    const decoded = decodeWith(wire, decodeTagged);
    return Array.isArray(wire) && wire[0] === "built-in" ? wrapBuiltIn(decoded) : decoded;
  };
  const decodeElement = (wire: Wire) => (Array.isArray(wire) && wire[0] === "absent" ? ABSENT : decode(wire));

  nodes.forEach(([kind, members], position) => {
    const object = objects[position] as Record<PropertyKey, unknown>;
    if (kind === "leaf") return;
    if (kind === "array" || kind === "map" || kind === "set") {
      fillCollection(object, members.map(kind === "array" ? decodeElement : decode));
      return;
    }
    // Under a `properties` policy, `invoke` must tell the agent's objects from those with hidden keys.
    if (policy.properties) markAgentMade(object);
    for (let at = 0; at < members.length; at += 2) {
      const key = decodeKey(members[at] as Wire);
      const member = decode(members[at + 1]);
      if (typeof member === "function") markAgentMade(object);
      if (kind === "object" && !(key in object)) object[key] = member;
      else define(object, key, member, kind === "object" || (key !== "cause" && key !== "errors"));
    }
  });
  return wires.map(decode);
}
