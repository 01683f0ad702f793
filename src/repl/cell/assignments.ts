// What a cell assigns, as far as that may be a top-level constant.
import type { AnyNode, Node } from "acorn";

/** The variable that a node assigns, if it is a whole target or a part of a pattern that may be one. */
export function assignedName(node: AnyNode, ancestors: readonly Node[]): string | undefined {
  if (node.type === "UpdateExpression") return node.argument.type === "Identifier" ? node.argument.name : undefined;
  if (node.type !== "Identifier") return undefined;
  const at = ancestors.findLastIndex((above) => above !== node && !/Pattern$|^RestElement$/.test(above.type));
  const owner = ancestors[at] as AnyNode;
  const assigns = owner.type === "AssignmentExpression" || /^For(In|Of)Statement$/.test(owner.type);
  return assigns && Reflect.get(owner, "left") === ancestors[at + 1] ? node.name : undefined;
}

const nameOf = (node: AnyNode | null | undefined) => (node?.type === "Identifier" ? node.name : undefined);

/** The object whose properties a node assigns. */
function assignedObject(node: AnyNode): AnyNode | undefined {
  const target = node.type === "AssignmentExpression" ? node.left : node.type === "UpdateExpression" && node.argument;
  if (target) return target.type === "MemberExpression" ? target.object : undefined;
  if (node.type !== "CallExpression" || node.callee.type !== "MemberExpression") return undefined;
  const { object, property } = node.callee;
  return /^(Object\.assign|Reflect\.set)$/.test(`${nameOf(object)}.${nameOf(property)}`)
    ? node.arguments[0]
    : undefined;
}

/**
 * Models write `const rows = …; globalThis.rows = rows` to keep a value, which in Node is no assignment to the
 * constant. Returns a function that is called with each of a cell's nodes in order. If the node assigns a property of
 * `globalThis`, or of a variable that the cell has set to it, the function returns that identifier.
 */
export function globalTargetFinder(): (node: AnyNode) => Node | undefined {
  const aliases = new Set<string | undefined>(["globalThis"]);
  return (node) => {
    if (node.type === "VariableDeclarator" && node.id.type === "Identifier" && aliases.has(nameOf(node.init))) {
      aliases.add(node.id.name);
    }
    const object = assignedObject(node);
    return aliases.has(nameOf(object)) ? object : undefined;
  };
}
