import { markAgentMade } from "../../values/agent-code.js";
import type { Node } from "../quickjs/messages.js";
import { decodeKey, decodeWith, define, rebuildError, type Wire } from "../wire.js";
import { ABSENT } from "./reach.js";
import type { Refs } from "./refs.js";
import { builtInStandIn, type StandIns } from "./stand-ins.js";

export type Encoded = readonly [nodes: readonly Node[], wires: readonly Wire[]];

interface Tables {
  readonly refs: Refs;
  readonly standIns: StandIns;
  /** Under a `properties` policy, `invoke` must tell the agent's objects from those with hidden keys. */
  readonly marksCopies: boolean;
}

function blank(node: Node): object {
  switch (node[0]) {
    case "array":
      return [];
    case "map":
      return new Map();
    case "set":
      return new Set();
    case "error": {
      const error = rebuildError(node[2], String(node[3]), String(node[4]));
      // Where the runtime rebuilt it is of no interest to anyone.
      define(error, "stack", `${error.name}: ${error.message}`, false);
      return error;
    }
    default:
      return {};
  }
}

function fill(object: object, members: readonly unknown[]): void {
  if (Array.isArray(object)) {
    for (const member of members) {
      if (member === ABSENT) object.length++;
      else object.push(member);
    }
  } else if (object instanceof Set) for (const member of members) object.add(member);
  else if (object instanceof Map)
    for (let at = 0; at < members.length; at += 2) object.set(members[at], members[at + 1]);
}

/** Decodes what the guest sent, trusting none of it: data as copies, and references as what they stand for. */
export function decodeValues(
  [nodes, wires]: Encoded,
  { refs, standIns, marksCopies }: Tables,
  onRef?: (id: number) => void,
) {
  if (nodes.length === 0 && wires.every((wire) => typeof wire !== "object")) return wires as unknown[];
  const objects = nodes.map(blank);
  const tagged = (wire: readonly Wire[]): unknown => {
    const [tag, id] = wire;
    if (typeof id !== "number") return undefined;
    if (tag === "node") return objects[id];
    if (tag === "own") return standIns.standFor(id, wire.slice(2));
    if (tag === "promise") return standIns.promiseFor(id);
    onRef?.(id);
    return refs.get(id);
  };
  const value = (wire: Wire | undefined) => {
    const decoded = decodeWith(wire, tagged);
    return Array.isArray(wire) && wire[0] === "built-in" ? builtInStandIn(decoded) : decoded;
  };
  const element = (wire: Wire) => (Array.isArray(wire) && wire[0] === "absent" ? ABSENT : value(wire));

  nodes.forEach(([kind, members], position) => {
    const object = objects[position] as Record<PropertyKey, unknown>;
    if (kind === "array" || kind === "map" || kind === "set") {
      fill(object, members.map(kind === "array" ? element : value));
      return;
    }
    if (marksCopies) markAgentMade(object);
    for (let at = 0; at < members.length; at += 2) {
      const key = decodeKey(members[at] as Wire);
      const member = value(members[at + 1]);
      if (typeof member === "function") markAgentMade(object);
      if (kind === "object" && !(key in object)) object[key] = member;
      else define(object, key, member, kind === "object" || (key !== "cause" && key !== "errors"));
    }
  });
  return wires.map(value);
}
