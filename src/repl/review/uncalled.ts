import type { AnyNode, Function as FunctionNode, Node, Pattern, Program } from "acorn";
import { simple } from "acorn-walk";
import { isFunction } from "../cell/declarations.js";
import type { UncalledFunction } from "./summary.js";

/** The statement without its `export`, or the expression that it consists of. */
export function innerOf(statement: AnyNode): AnyNode {
  if (statement.type === "ExpressionStatement") return statement.expression;
  return ("declaration" in statement && statement.declaration) || statement;
}

function functionsIn(node: AnyNode): [name: string | undefined, FunctionNode][] {
  if (node.type === "FunctionDeclaration") return [[node.id?.name, node]];
  if (isFunction(node)) return [[undefined, node as FunctionNode]];
  if (node.type !== "VariableDeclaration") return [];
  return node.declarations.flatMap(({ id, init }) =>
    id.type === "Identifier" && init && isFunction(init) ? [[id.name, init as FunctionNode]] : [],
  );
}

/** A required parameter as a call would give it, such as `rows`, or `{ rows, text }` for a pattern. */
function argumentFor(parameter: Pattern): string | undefined {
  if (parameter.type === "Identifier") return parameter.name;
  if (parameter.type === "ArrayPattern") return "list";
  if (parameter.type !== "ObjectPattern") return undefined;
  const names = parameter.properties.flatMap((field) => ("key" in field && "name" in field.key ? field.key.name : []));
  return `{ ${names.join(", ")} }`;
}

/** The top-level functions of a JavaScript cell whose names appear nowhere else in it. */
export function uncalledFunctions(program: Program): UncalledFunction[] {
  // `main` alone, or `export default main`, calls nothing.
  const body = program.body.filter((node) => node.type !== "EmptyStatement" && innerOf(node).type !== "Identifier");
  const defined = body.flatMap((statement) => {
    const isLast = statement === body.at(-1) || statement.type === "ExportDefaultDeclaration";
    return functionsIn(innerOf(statement)).map(([name, node]) => ({ name, node, isLast }));
  });
  if (defined.length === 0) return [];

  const unused = new Map<string | undefined, Node>(defined.map(({ name, node }) => [name, node]));
  for (const statement of body) {
    simple(statement, {
      Identifier({ name, start }) {
        const node = unused.get(name);
        if (node && (start < node.start || start >= node.end)) unused.delete(name);
      },
    });
  }
  return defined
    .filter(({ name }) => unused.has(name))
    .map(({ name, node, isLast }) => ({
      name,
      parameters: node.params.flatMap((parameter) => argumentFor(parameter) ?? []),
      isAsync: node.async,
      isLast,
    }));
}
