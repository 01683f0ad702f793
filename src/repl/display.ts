// Also runs inside the sandbox, so it imports only what does too.

import { isError, isMap, isPromise, isSet } from "../values/realm.js";
import { encodeLeaf, type Wire } from "./channel/wire.js";

/** One object, cut down to what printing shows of it. Its members refer to other nodes by position. */
export interface InspectNode {
  readonly kind: "array" | "map" | "set" | "object" | "error" | "text";
  /** A class name; for an error its first line; for "text" all that is shown. */
  readonly label: string;
  readonly size?: number;
  readonly items?: Wire[];
  readonly fields?: [string, Wire][];
}

export const PRINT_DEPTH = 4;
export const PRINT_ITEMS = 100;
const MAX_NODES = 20_000;

const text = (label: string): InspectNode => ({ kind: "text", label });

function nameOf(object: object): string {
  const prototype = Object.getPrototypeOf(object);
  const name = prototype?.constructor?.name;
  return (name !== "Object" && name) || prototype?.[Symbol.toStringTag] || "Object";
}

const isCollectionOrError = (object: object) =>
  Array.isArray(object) || ArrayBuffer.isView(object) || isMap(object) || isSet(object) || isError(object);

function take(members: Iterable<unknown>): unknown[] {
  const taken: unknown[] = [];
  // One more than is shown, because the formatter looks at it to align numbers.
  for (const member of members) if (taken.push(member) > PRINT_ITEMS) break;
  return taken;
}

/** The arguments of a `console` call, and the nodes that they refer to. */
export type InspectTree = { readonly roots: readonly Wire[]; readonly nodes: readonly InspectNode[] };

/** What an object is printed as in place of its fields, if anything: a text, or data to go under its class's name. */
export type InstanceForm = (instance: object) => string | object | undefined;

export const CUSTOM_INSPECT = Symbol.for("nodejs.util.inspect.custom");

/** The form of an instance that agent code made, which as in Node is what its custom inspect method gives. */
export function inspectedForm(instance: object): ReturnType<InstanceForm> {
  try {
    const form = Reflect.get(instance, CUSTOM_INSPECT).call(instance, PRINT_DEPTH, { stylize: String });
    return typeof form === "object" && form !== null ? form : String(form);
  } catch {
    // It may need Node's own `inspect`, which the sandbox lacks.
    return undefined;
  }
}

/** Reads what is to be printed, so that the formatter never touches a live object. */
export function toInspectTree(values: readonly unknown[], formOf: InstanceForm): InspectTree {
  const queue: { value: unknown; depth: number }[] = [];
  const positions = new Map<unknown, number>();
  const refer = (value: unknown, depth: number): Wire => {
    const own = typeof value === "function" || ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
    const leaf = own ? undefined : encodeLeaf(value);
    if (leaf !== undefined) return leaf;
    if (!positions.has(value)) positions.set(value, queue.push({ value, depth }) - 1);
    return ["node", positions.get(value) as number];
  };

  function toNode(value: unknown, depth: number): InspectNode {
    if (typeof value === "function") return text(value.name ? `[Function: ${value.name}]` : "[Function (anonymous)]");
    if (typeof value !== "object" || value === null) return text(String(value));
    const label = String(nameOf(value));
    if (depth > PRINT_DEPTH || queue.length > MAX_NODES) return text(`[${label}]`);
    if (isPromise(value)) return text("Promise { <await it> }");
    if (value instanceof ArrayBuffer || value instanceof DataView) return text(`${label}(${value.byteLength})`);
    const tag: unknown = Object.getPrototypeOf(value)?.[Symbol.toStringTag];
    if (typeof tag === "string" && tag.startsWith("Temporal.")) return text(`${tag} <${String(value)}>`);
    const form = isCollectionOrError(value) ? undefined : formOf(value);
    if (typeof form === "string") return text(form);
    if (label === "URL" || label === "URLSearchParams") return text(`${label} { ${value} }`);
    return withMembers(form ?? value, label, depth);
  }

  function withMembers(value: object, label: string, depth: number): InspectNode {
    const member = (inner: unknown) => refer(inner, depth + 1);
    if (Array.isArray(value) || ArrayBuffer.isView(value)) {
      const list = value as unknown[];
      return { kind: "array", label, size: list.length, items: take(list).map(member) };
    }
    if (isMap(value)) return { kind: "map", label, size: value.size, items: take(value).flat().map(member) };
    if (isSet(value)) return { kind: "set", label, size: value.size, items: take(value).map(member) };
    const read = (key: string) => {
      try {
        return Reflect.get(value, key);
      } catch {
        return Symbol.for("its getter threw");
      }
    };
    const fields = Object.keys(value).map((key): [string, Wire] => [key, member(read(key))]);
    if (isError(value)) return { kind: "error", label: `${value.name}: ${value.message}`, fields };
    return { kind: "object", label, fields };
  }

  const roots = values.map((value) => refer(value, 0));
  const nodes: InspectNode[] = [];
  for (const { value, depth } of queue) nodes.push(toNode(value, depth));
  return { roots, nodes };
}

export const CONSOLE_METHODS: readonly string[] = `log info warn error debug trace dir table assert count countReset
  group groupCollapsed groupEnd time timeLog timeEnd`.split(/\s+/);
