import type { AnyNode, CallExpression, Identifier, NewExpression, Node } from "acorn";
import { isFunction } from "../../repl/cell/declarations.js";

export type CallNode = CallExpression | NewExpression;

const isNode = (value: unknown): value is AnyNode => typeof (value as Node | null)?.type === "string";
const children = new WeakMap<Node, readonly AnyNode[]>();

/** A node's children in source order. They are cached, because the analyses walk each tree many times. */
export function childrenOf(node: Node): readonly AnyNode[] {
  const known = children.get(node);
  if (known) return known;
  const found = [...new Set(Object.values(node).flat().filter(isNode))].sort((a, b) => a.start - b.start);
  children.set(node, found);
  return found;
}

/** A node and its descendants, in pre-order. It does not descend into nodes for which `closed` is true. */
export function nodesIn(root: Node, closed?: (node: AnyNode) => boolean): AnyNode[] {
  const nodes: AnyNode[] = [];
  const stack = [root as AnyNode];
  for (let node = stack.pop(); node; node = stack.pop()) {
    nodes.push(node);
    const inside = closed?.(node) ? [] : childrenOf(node);
    for (let at = inside.length - 1; at >= 0; at--) stack.push(inside[at] as AnyNode);
  }
  return nodes;
}

export const nodesInAll = (roots: readonly Node[]): AnyNode[] => roots.flatMap((root) => nodesIn(root));

/** Whether the code in a node runs at some other time than the code around it. */
export const isDeferring = (node: Node): boolean => isFunction(node) || node.type === "ClassBody";

export const isExit = (node: AnyNode | undefined) =>
  node?.type === "ReturnStatement" || node?.type === "ThrowStatement";

/** The returns and throws that end a turn, as opposed to a function. */
export const exitsIn = (statement: Node) => nodesIn(statement, isDeferring).filter(isExit);
export const returnsIn = (statement: Node) => exitsIn(statement).filter((exit) => exit.type === "ReturnStatement");

export const isCall = (node: AnyNode): node is CallNode =>
  node.type === "CallExpression" || node.type === "NewExpression";
export const isLoop = (node: Node): boolean => /^(For|ForIn|ForOf|While|DoWhile)Statement$/.test(node.type);
export const isBranch = (node: Node): boolean => /^(If|Switch|Try)Statement$|^(Conditional|Logical)Exp/.test(node.type);
export const encloses = (outer: Node, inner: Node): boolean => outer.start <= inner.start && inner.end <= outer.end;

/** The declaration of an `export`, or else the statement itself. */
export const withoutExport = (statement: AnyNode): AnyNode =>
  ("declaration" in statement && (statement.declaration as AnyNode)) || statement;

export const isHoisted = (statement: AnyNode): boolean => withoutExport(statement).type === "FunctionDeclaration";

/** Strips any `await` and optional-chain wrapper from an expression. */
export function unwrap(node: AnyNode): AnyNode {
  if (node.type === "AwaitExpression") return unwrap(node.argument);
  return node.type === "ChainExpression" ? unwrap(node.expression) : node;
}

/** The `b` of `a.b` and `a["b"]`. */
export function propertyOf(node: AnyNode): string | undefined {
  if (node.type !== "MemberExpression") return undefined;
  const { computed, property } = node;
  if (computed) return property.type === "Literal" && typeof property.value === "string" ? property.value : undefined;
  return property.type === "Identifier" ? property.name : undefined;
}

/** "a.b.c" for a chain of names. */
export function pathOf(node: AnyNode): string | undefined {
  if (node.type === "Identifier") return node.name;
  const owner = node.type === "MemberExpression" && propertyOf(node) !== undefined && pathOf(unwrap(node.object));
  return owner ? `${owner}.${propertyOf(node)}` : undefined;
}

/** The `a` of `a.b[c]`, of `a.get(b)` and of `(a[b] ??= c)`. */
export function rootOf(expression: AnyNode): Identifier | undefined {
  const node = unwrap(expression);
  if (node.type === "MemberExpression") return rootOf(node.object);
  if (node.type === "AssignmentExpression") return rootOf(node.left);
  if (node.type === "CallExpression" && propertyOf(node.callee) === "get") return rootOf(node.callee);
  return node.type === "Identifier" ? node : undefined;
}

/** The name and kind (such as "get") of the method or accessor that a node defines. */
export function memberDefinedBy(node: AnyNode): [name: string | undefined, kind: string] | undefined {
  if (node.type === "AssignmentExpression")
    return isFunction(node.right) ? [propertyOf(node.left), "method"] : undefined;
  if (node.type !== "Property" && node.type !== "MethodDefinition" && node.type !== "PropertyDefinition")
    return undefined;
  return node.value && isFunction(node.value) ? [pathOf(node.key), "kind" in node ? node.kind : "method"] : undefined;
}

export const wordSet = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/));
