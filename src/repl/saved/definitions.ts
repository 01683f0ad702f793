// The source from which each of the agent's JavaScript functions and classes is made again.
import type { AnyNode, Class, Node } from "acorn";
import { ancestor, fullAncestor } from "acorn-walk";
import { analyze } from "eslint-scope";
import MagicString from "magic-string";
import { type CellSource, markedOrigin } from "../../values/agent-code.js";
import { cached, oncePerKey } from "../../values/once.js";
import { isClass, isFunction } from "../cell/declarations.js";
import { definitionPositions } from "../cell/instrument.js";
import { parseCell } from "../cell/parse.js";
import type { SavedGraph, SavedNode } from "./graph.js";

type SavedDefinition = { readonly source: string; readonly kind: string } | { readonly problem: string };

const contains = (outer: Node, inner: Node) => outer.start <= inner.start && inner.end <= outer.end;
const isStaticSetup = (member: AnyNode) =>
  member.type === "StaticBlock" || (member.type === "PropertyDefinition" && member.static);

/** Evaluating any other computed key again could repeat an effect. */
function hasFixedKey(member: AnyNode): boolean {
  if (!("computed" in member && member.computed && "key" in member)) return true;
  const { key } = member;
  return key.type === "MemberExpression" ? Reflect.get(key.object, "name") === "Symbol" : key.type === "Literal";
}

/** Whether the function has a `this` or a `super` that its source alone does not give it. */
function usesOuterObject(definition: Node): boolean {
  let found = false;
  ancestor(definition, {
    ThisExpression(_node, _state, ancestors) {
      found ||= !ancestors.some((at) => isClass(at) || (isFunction(at) && at.type !== "ArrowFunctionExpression"));
    },
    Super(_node, _state, ancestors) {
      found ||= !ancestors.some((at) => isClass(at) || at.type === "ObjectExpression");
    },
  });
  return found;
}

/** A class without what ran when it was defined. Its static fields and the class that it extends are saved by value. */
function classSource(node: Class, javaScript: string): string {
  const code = new MagicString(javaScript);
  for (const { start, end } of node.body.body.filter(isStaticSetup)) code.update(start, end, ";");
  if (node.superClass) code.update(node.superClass.start, node.superClass.end, "$base");
  return code.slice(node.start, node.end);
}

const factoryOf = (source: string, kind: unknown) =>
  kind === "method" ? `($base) => ({\n${source}\n})` : `($base) => (\n${source}\n)`;

async function analyseCell(cell: CellSource) {
  const { program, javaScript } = await parseCell(cell.text);
  const nodes = new Map([...definitionPositions(program)].map(([node, { line, nth }]) => [`${line}:${nth}`, node]));
  const methods = new Map<Node, AnyNode>();
  fullAncestor(program, (node) => {
    const isMethod =
      node.type === "MethodDefinition" || (node.type === "Property" && (node.method || node.kind !== "init"));
    if (isMethod) methods.set(node.value, node);
  });
  // Inside a top-level class, its name is a binding of its own, which means the same as the variable.
  const topLevelClasses = new Set<Node>(program.body.filter(isClass));
  const locals = analyze(program, { ecmaVersion: 2022, sourceType: "module" })
    .scopes.flatMap(({ references }) => references)
    .filter(
      ({ resolved }) => resolved && resolved.scope.type !== "module" && !topLevelClasses.has(resolved.scope.block),
    );

  async function read(line: number, nth: number): Promise<SavedDefinition> {
    const node = nodes.get(`${line}:${nth}`) as AnyNode | undefined;
    if (!node) return { problem: "it could not be read" };
    const asClass = isClass(node) ? (node as Class) : undefined;
    const members = asClass?.body.body ?? [];
    const omitted = [...members.filter(isStaticSetup), ...(asClass?.superClass ? [asClass.superClass] : [])];
    const captured = locals.find(
      ({ identifier, resolved }) =>
        contains(node, identifier) &&
        !contains(node, resolved?.scope.block as Node) &&
        !omitted.some((part) => contains(part, identifier)),
    );
    if (captured)
      return { problem: `it holds a closure over the local variable ${Reflect.get(captured.identifier, "name")}` };
    const method = methods.get(node);
    const kind = asClass ? "class" : method ? "method" : "function";
    const source = asClass ? classSource(asClass, javaScript) : (cell.definitionAt(line, nth, false) as string);
    const hasPrivateState = members.some(
      (one) => "key" in one && isStaticSetup(one) && one.key.type === "PrivateIdentifier",
    );
    if (hasPrivateState) return { problem: "it holds a class with a static #private field" };
    if (![...members, method ?? node].every(hasFixedKey)) return { problem: "it holds a method with a computed name" };
    const standsAlone = !usesOuterObject(node) && (await parseCell(factoryOf(source, kind)).then(Boolean, () => false));
    return standsAlone ? { source, kind } : { problem: "it holds a function that uses the object or class around it" };
  }
  const definitions = new Map<string, Promise<SavedDefinition>>();
  return (line: number, nth: number) => cached(definitions, `${line}:${nth}`, () => read(line, nth));
}

const analyses = new WeakMap<CellSource, ReturnType<typeof analyseCell>>();

/** Replaces the mark in each function's node by its source, or the node by the reason why that would not do. */
export async function addSources({ nodes }: SavedGraph, owns: (cell: CellSource) => boolean): Promise<void> {
  for (const [at, node] of nodes.entries()) {
    if (node?.[0] !== "function") continue;
    const origin = markedOrigin(String(node[2]), owns);
    const read = origin && (await oncePerKey(analyses, origin.source, () => analyseCell(origin.source)));
    const found = origin && read ? await read(origin.line, origin.nth) : { problem: "it could not be read" };
    nodes[at] =
      "problem" in found
        ? ["lost", [], found.problem]
        : ["function", node[1], found.source, String(node[3]), found.kind];
  }
}

/** Replaces the source in each function's node by a position in a list of factories, and returns that list's code. */
export function takeFactories({ nodes }: SavedGraph): string {
  const positions = new Map<string, number>();
  for (const [at, node] of nodes.entries()) {
    if (node?.[0] !== "function") continue;
    const position = cached(positions, factoryOf(String(node[2]), node[4]), () => positions.size);
    nodes[at] = node.with(2, position) as SavedNode;
  }
  return `[\n${[...positions.keys()].join(",\n")}\n]`;
}
