import { functionText, markAgentMade, registerFunctionProxy } from "../../values/agent-code.js";
import { describe, descriptionOf } from "../../values/describe.js";
import { decodeWith, define, rebuildError, type Wire } from "../wire.js";
import type { StandIns } from "./stand-ins.js";
import type { ToPython } from "./to-python.js";

type Callable = (...args: unknown[]) => unknown;
type Node = readonly [kind: string, members: Wire, name?: string, message?: string, id?: number];

function blank([kind, , name = "", message = "", id]: Node, standIns: StandIns): object {
  if (kind === "array") return [];
  if (kind === "map") return new Map();
  if (kind === "set") return new Set();
  if (kind === "object") return {};
  return standIns.errorFor(id as number, () => {
    const error = rebuildError(name, name, message);
    // Where the runtime rebuilt it is of no interest to anyone.
    define(error, "stack", `${name}: ${message}`, false);
    return error;
  });
}

/** In Python a method stays with its object when it is passed on. */
function withThis(method: Callable, self: unknown): Callable {
  const text = functionText(method);
  if (/^class\b/.test(text) || !/\b(this|super)\b|\[native code\]/.test(text)) return method;
  const bound = new Proxy(method, { apply: (_, __, args) => Reflect.apply(method, self, args) });
  registerFunctionProxy(
    bound,
    () => text,
    () => true,
  );
  const description = descriptionOf(method);
  return description === undefined ? bound : describe(bound, description);
}

/** Decodes what Python sent: data as copies, and references as what they stand for. */
export function fromPython(wires: readonly Wire[], nodes: readonly Wire[], refs: ToPython, standIns: StandIns) {
  const objects = (nodes as readonly Node[]).map((node) => blank(node, standIns));
  const tagged = (wire: readonly Wire[]): unknown => {
    const [tag, id, ...details] = wire as [string, number, ...Wire[]];
    if (tag === "node") return objects[id];
    if (tag === "ref") return refs.held(id);
    if (tag === "method") return withThis(refs.held(id) as Callable, refs.held(details[0] as number));
    return standIns.standFor(tag, id, details);
  };
  const value = (wire: Wire | undefined) => decodeWith(wire, tagged);

  (nodes as readonly Node[]).forEach(([kind, members], position) => {
    const object = objects[position] as Record<string, unknown>;
    const items = members as readonly Wire[];
    if (Array.isArray(object)) for (const item of items) object.push(value(item));
    else if (object instanceof Set) for (const item of items) object.add(value(item));
    else if (object instanceof Map) {
      for (let at = 0; at < items.length; at += 2) object.set(value(items[at]), value(items[at + 1]));
    } else {
      // Under a `properties` policy, `invoke` must tell the agent's records from those with hidden keys.
      if (refs.properties) markAgentMade(object);
      for (const [key, wire] of Object.entries(members as Record<string, Wire>)) {
        const member = value(wire);
        if (typeof member === "function") markAgentMade(object);
        if (kind === "object" && !(key in object)) object[key] = member;
        else if (kind === "object" || !/^(name|message|stack)$/.test(key)) {
          define(object, key, member, kind === "object" || (key !== "cause" && key !== "errors"));
        }
      }
    }
  });
  return wires.map(value);
}
