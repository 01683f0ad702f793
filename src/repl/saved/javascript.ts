// Saves and restores the agent's side of a JavaScript REPL. This file also runs inside the sandbox.
import { isObject } from "../../values/kinds.js";
import { define } from "../channel/wire.js";
import { ownValue } from "./built-ins.js";
import {
  type FailedNodes,
  type SavedGraph,
  type SavedNode,
  type SavedValue,
  type SavedVariable,
  saveSmallFirst,
  UnsavedError,
} from "./graph.js";
import { readGraph } from "./reader.js";
import { GraphWriter } from "./writer.js";

interface SavingRealm {
  readonly variables: object;
  /** The globals that every REPL starts with. */
  readonly standard: ReadonlyMap<string, unknown>;
  /** What the agent has imported, by specifier. */
  readonly modules: ReadonlyMap<string, object>;
  /** Whether a module runs in the sandbox, so that its instances are plain JavaScript. */
  isLibrary(module: object): boolean;
  isHostObject(object: object): boolean;
  /** Whether the agent made the object with `new Proxy`. */
  isProxy?(object: object): boolean;
  agentCodeOf(fn: object): string | undefined;
}

/** Calls `visit` with each function that is a data property of the object. */
function eachFunction(holder: object, visit: (key: string, fn: object) => void): void {
  for (const key of Object.getOwnPropertyNames(holder)) {
    const value = ownValue(holder, key);
    if (typeof value === "function") visit(key, value);
  }
}

type References = Map<unknown, SavedNode>;
const moduleReferences = new WeakMap<object, References>();

/** A module, its exports, and the functions and prototypes of those. The shortest path to each is kept. */
function referencesIn(specifier: string, module: object, isLibrary: boolean): References {
  const found: References = moduleReferences.get(module) ?? new Map();
  if (found.size > 0) return found;
  const add = (value: unknown, ...path: string[]) =>
    void (isObject(value) && !found.has(value) && found.set(value, ["module", [], specifier, ...path]));
  add(module);
  const names = Object.getOwnPropertyNames(module);
  const exports = names.map((name) => [name, Reflect.get(module, name) as unknown] as const);
  for (const [name, value] of exports) add(value, name);
  for (const [name, value] of exports) {
    if (isObject(value) && name === "default") eachFunction(value, (key, fn) => add(fn, name, key));
    if (typeof value === "function" && isLibrary) add(value.prototype, name, "prototype");
  }
  moduleReferences.set(module, found);
  return found;
}

function standardReferences({ standard }: SavingRealm, withMembers: boolean): References {
  const found: References = new Map();
  for (const [name, value] of standard) if (isObject(value)) found.set(value, ["global", [], name]);
  for (const [name, value] of withMembers ? standard : []) {
    if (!isObject(value) || name === "globalThis") continue;
    eachFunction(value, (key, fn) => void (found.has(fn) || found.set(fn, ["global", [], name, key])));
  }
  return found;
}

/** The variables with these names as a graph, and the host's objects that it points at. */
export function saveVariables(realm: SavingRealm, names: readonly string[], maxChars: number) {
  const modules = [...realm.modules].map(([name, module]) => referencesIn(name, module, realm.isLibrary(module)));
  const globals = standardReferences(realm, false);
  let globalMembers: References | undefined;
  const imported = (object: object) => modules.find((references) => references.has(object))?.get(object);
  const hostObjects: object[] = [];
  const writer = new GraphWriter([], {
    agentCodeOf: realm.agentCodeOf,
    isOpaque: (object) => realm.isProxy?.(object) || realm.isHostObject(object),
    isLibraryPrototype: (prototype) =>
      imported(prototype)?.at(-1) === "prototype" && !/\.#[\w$]/.test(String(prototype.constructor)),
    referenceTo(object) {
      const known = globals.get(object) ?? (modules.length > 0 ? imported(object) : undefined);
      if (known) return known;
      if (realm.isProxy?.(object)) throw new UnsavedError("it holds a proxy");
      if (realm.isHostObject(object)) return ["host", [], hostObjects.push(object) - 1];
      if (typeof object !== "function" || realm.agentCodeOf(object)) return undefined;
      globalMembers ??= standardReferences(realm, true);
      return globalMembers.get(object);
    },
  });
  const values = new Map<string, SavedValue>();
  const found = (name: string) => Reflect.getOwnPropertyDescriptor(realm.variables, name) as PropertyDescriptor;
  // The host applies the limit itself, once it knows the size of its own objects.
  const reasons = saveSmallFirst(names, 2 * maxChars, (name, left) => {
    const before = hostObjects.length;
    try {
      if (!("value" in found(name))) throw new TypeError("The variable is a getter.");
      const { saved, chars } = writer.add([found(name).value], Math.min(left, maxChars));
      values.set(name, saved[0] as SavedValue);
      return chars;
    } catch (error) {
      hostObjects.length = before;
      throw error;
    }
  });
  const { nodes } = writer;
  for (const [name, reason] of reasons) values.set(name, [nodes.push(["lost", [], reason]) - 1]);
  const variables = names.map((name): SavedVariable => [name, values.get(name) as SavedValue, !found(name).writable]);
  return { variables, nodes, hostObjects };
}

interface RestoringRealm {
  readonly variables: object;
  /** A standard global, whatever the variables are. */
  global(name: string): unknown;
  load(specifier: string): Promise<unknown>;
}

/** Makes a function or a class again, or an object with one method. A class is given the class that it extends. */
export type DefinitionFactory = (base: unknown) => object;

function memberAt(holder: unknown, path: readonly unknown[]): unknown {
  const found = path.reduce((at, key) => (isObject(at) ? Reflect.get(at, String(key)) : undefined), holder);
  if (found === undefined) throw new Error(`${path.join(".") || "a global"} does not exist here`);
  return found;
}

/** In the graph, a function's source has been replaced by the position of its factory. */
export async function restoreVariables(
  realm: RestoringRealm,
  { variables, nodes }: SavedGraph,
  hostValues: readonly unknown[],
  factories: readonly DefinitionFactory[],
): Promise<FailedNodes> {
  const modules = new Map<unknown, () => unknown>();
  for (const node of nodes) {
    if (node?.[0] !== "module" || modules.has(node[2])) continue;
    try {
      const module = await realm.load(String(node[2]));
      modules.set(node[2], () => module);
    } catch (error) {
      modules.set(node[2], () => {
        throw error;
      });
    }
  }
  function definition([, members, position, name, kind]: SavedNode, read: (value?: SavedValue) => unknown): object {
    const made = (factories[Number(position)] as DefinitionFactory)(read(members[0]));
    const method = kind === "method" ? Reflect.getOwnPropertyDescriptor(made, Reflect.ownKeys(made)[0] as string) : {};
    const fn: object = method?.value ?? method?.get ?? method?.set ?? made;
    if (typeof ownValue(fn, "name") === "string") Reflect.defineProperty(fn, "name", { value: name });
    return fn;
  }
  const roots = variables.map(([, value]) => value);
  const { values, failed } = readGraph(nodes, roots, {
    global: realm.global,
    other(node, read) {
      const [type, members, first, ...path] = node;
      if (type === "host") return hostValues[Number(first)];
      if (type === "global") return memberAt(realm.global(String(first)), path);
      if (type === "module") return memberAt(modules.get(first)?.(), path);
      if (type === "prototype") return Reflect.get(read(members[0]) as object, "prototype");
      if (type === "function") return definition(node, read);
      throw new Error(`its type, ${type}, is unknown`);
    },
  });
  for (const [at, [name, , isConstant]] of variables.entries()) {
    define(realm.variables, name, values[at]);
    if (isConstant) Reflect.defineProperty(realm.variables, name, { writable: false });
  }
  return failed;
}
