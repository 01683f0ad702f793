// Makes JavaScript values from nodes. It calls no constructor or setter of the agent's. This file also runs inside the sandbox.
import { decodeWith, define, rebuildError } from "../channel/wire.js";
import type { FailedNodes, SavedNode, SavedValue } from "./graph.js";

interface ReaderRules {
  /** A standard global, such as `URL`. */
  global(name: string): unknown;
  /** The value of a node whose type is not one of data. It may throw. */
  other(node: SavedNode, read: (value: SavedValue | undefined) => unknown): unknown;
}

type BuiltInClass = new (...args: unknown[]) => object;
const HOLE = Symbol("hole");
const FAILED = Symbol("failed");
const CLOSERS: Record<string, (object: object) => unknown> = {
  frozen: Object.freeze,
  sealed: Object.seal,
  closed: Object.preventExtensions,
};

function symbolOf(kind: unknown, name: string): unknown {
  if (kind === "wellKnown") return Reflect.get(Symbol, name);
  return kind === "registered" ? Symbol.for(name) : Symbol(name);
}

/** Rebuilds the nodes that `roots` lead to. A node that fails is reported, and leaves a gap in whatever holds it. */
export function readGraph(nodes: readonly (SavedNode | null)[], roots: readonly SavedValue[], rules: ReaderRules) {
  const made = new Map<number, unknown>();
  const failed: FailedNodes = [];
  const fail = (index: number, error: unknown) => void failed.push([index, String((error as Error)?.message)]);

  function create(node: SavedNode): unknown {
    const [type, members, first, second, third] = node;
    const classNamed = (name: unknown) => rules.global(String(name)) as BuiltInClass;
    const memberOf = (holder: string) => Reflect.get(classNamed(holder), String(first));
    switch (type) {
      case "undefined":
        return undefined;
      case "hole":
        return HOLE;
      case "number":
        return Number(first);
      case "bigint":
        return BigInt(String(first));
      case "symbol":
        return symbolOf(first, String(second));
      case "object":
        return {};
      case "array":
        return [];
      case "map":
        return new Map();
      case "set":
        return new Set();
      case "date":
        return new Date(Number(first));
      case "regexp":
        return new RegExp(String(first), String(second));
      case "error":
        return rebuildError(first, String(second), String(third));
      case "bytes":
        return decodeWith(["bytes", String(first), String(second)], () => undefined);
      case "view":
        return new (classNamed(first))(needed(members[0]), second, third);
      case "url":
        return new (classNamed(first))(second);
      case "temporal":
        return memberOf("Temporal").from(second);
      case "intl": {
        const options = JSON.parse(String(second));
        return new (memberOf("Intl"))(options.locale, options);
      }
      case "extended":
        return needed(members[0]);
      default:
        return rules.other(node, needed);
    }
  }

  function read(value: SavedValue | undefined): unknown {
    if (typeof value !== "object" || value === null) return value;
    const index = value[0];
    if (!made.has(index)) {
      made.set(index, FAILED);
      try {
        made.set(index, create(nodes[index] as SavedNode));
      } catch (error) {
        fail(index, error);
      }
    }
    return made.get(index);
  }

  function needed(value: SavedValue | undefined): unknown {
    const found = read(value);
    if (found === FAILED) throw new Error(failed.at(-1)?.[1]);
    return found;
  }

  function fill([type, members]: SavedNode, object: object): void {
    const values = members.map(read);
    if (type === "array") {
      const list = object as unknown[];
      list.length = values.length;
      for (let at = 0; at < values.length; at++) if (values[at] !== HOLE) list[at] = values[at];
    } else if (type === "set") for (const value of values) (object as Set<unknown>).add(value);
    else if (type === "map" || type === "object") {
      for (let at = 0; at < values.length; at += 2) {
        const key = values[at] as string;
        if (type === "map") (object as Map<unknown, unknown>).set(key, values[at + 1]);
        else if (key in object) define(object, key, values[at + 1]);
        else (object as Record<string, unknown>)[key] = values[at + 1];
      }
    }
  }

  function extend([, members, state, ...attributes]: SavedNode, object: object): void {
    if (members[1] !== false) Object.setPrototypeOf(object, needed(members[1]) as object | null);
    let at = 2;
    const next = () => needed(members[at++]) as never;
    for (const flags of attributes as string[]) {
      const key = next();
      const access = flags.includes("a")
        ? { get: next(), set: next() }
        : { value: next(), writable: flags.includes("w") };
      Object.defineProperty(object, key, {
        ...access,
        enumerable: flags.includes("e"),
        configurable: flags.includes("c"),
      });
    }
    CLOSERS[String(state)]?.(object);
  }

  const values = roots.map(read);
  // Every object exists before it is filled, and is filled before it gets its prototype and is frozen.
  for (const step of [fill, extend]) {
    for (const [index, value] of made) {
      const node = nodes[index] as SavedNode;
      try {
        if (value !== FAILED && (step === fill || node[0] === "extended")) step(node, value as object);
      } catch (error) {
        fail(index, error);
      }
    }
  }
  return { values, made, failed };
}
