import type { AnyNode, ImportDeclaration, Node, Pattern, Program, VariableDeclaration } from "acorn";
import { ancestor } from "acorn-walk";
import type MagicString from "magic-string";

export const isFunction = ({ type }: Node): boolean =>
  type === "ArrowFunctionExpression" || type === "FunctionExpression" || type === "FunctionDeclaration";
export const inOwnScope = (ancestors: readonly Node[]): boolean =>
  ancestors.some((node) => isFunction(node) || node.type === "StaticBlock");

/** Replaces a range and keeps its line ends, so that errors name the line that the model wrote. */
export function replace(code: MagicString, start: number, end: number, text: string): void {
  code.update(start, end, text + "\n".repeat(code.original.slice(start, end).split("\n").length - 1));
}

export interface Declarations {
  readonly names: ReadonlySet<string>;
  /** Statements that must run before all others. */
  readonly hoisted: string;
  /** Identifiers that now are properties of `$vars`. */
  readonly rewritten: ReadonlySet<Node>;
}

/**
 * Makes each top-level declaration an assignment to `$vars`. So it outlasts the cell and a later error in it,
 * can be made again, and a function from an earlier turn sees the newest one.
 */
export function persistDeclarations(program: Program, code: MagicString): Declarations {
  const names = new Set<string>();
  const rewritten = new Set<Node>();
  const hoisted: string[] = [];

  function target(pattern: Pattern | null, shorthand = false): void {
    if (pattern?.type === "Identifier") {
      names.add(pattern.name);
      rewritten.add(pattern);
      code.update(pattern.start, pattern.end, `${shorthand ? `${pattern.name}: ` : ""}$vars.${pattern.name}`);
    } else if (pattern?.type === "AssignmentPattern") target(pattern.left, shorthand);
    else if (pattern?.type === "RestElement") target(pattern.argument);
    else if (pattern?.type === "ArrayPattern") for (const element of pattern.elements) target(element);
    else if (pattern?.type === "ObjectPattern") {
      for (const field of pattern.properties) {
        if (field.type === "RestElement") target(field);
        else target(field.value, field.shorthand);
      }
    }
  }

  function variables(node: VariableDeclaration, parent: AnyNode): void {
    const loopVariable = "left" in parent && parent.left === node;
    replace(code, node.start, (node.declarations[0] as Node).start, loopVariable ? "" : "void (");
    for (const { id, init } of node.declarations) {
      target(id);
      if (id.type !== "Identifier") continue;
      if (node.kind === "var") hoisted.push(`if (!("${id.name}" in $vars)) $vars.${id.name} = undefined;`);
      else if (!init) code.appendLeft(id.end, " = undefined");
      // Assigning to a property gives a function no name, but being a property's value in a literal does.
      if (init && (isFunction(init) || init.type === "ClassExpression")) {
        code.prependRight(init.start, `{ ${id.name}: `).appendLeft(init.end, ` }.${id.name}`);
      }
    }
    const last = node.declarations.at(-1) as Node;
    const open = !parent.type.startsWith("For") || (parent as { body?: Node }).body === node;
    if (!loopVariable) code.appendLeft(last.end, open && last.end === node.end ? ");" : ")");
  }

  function imports(node: ImportDeclaration): void {
    const fields = node.specifiers.map((specifier) => {
      names.add(specifier.local.name);
      if (specifier.type === "ImportNamespaceSpecifier") return [specifier.local.name, null];
      if (specifier.type === "ImportDefaultSpecifier") return [specifier.local.name, "default"];
      const { imported } = specifier;
      return [specifier.local.name, imported.type === "Identifier" ? imported.name : imported.value];
    });
    const load = `await $jaz.load(${JSON.stringify(node.source.value)}, ${JSON.stringify(fields)})`;
    replace(code, node.start, node.end, `;${load};`);
  }

  for (const statement of program.body) {
    const inner = "declaration" in statement ? statement.declaration : undefined;
    if (inner) replace(code, statement.start, inner.start, ";");
    else if (statement.type.startsWith("Export")) replace(code, statement.start, statement.end, ";");
    const node = inner ?? statement;
    if (node.type === "ImportDeclaration") imports(node);
    else if (node.type === "VariableDeclaration" && /^(let|const)$/.test(node.kind)) variables(node, program);
    else if (node.type === "FunctionDeclaration" && node.id) {
      names.add(node.id.name);
      code.appendLeft(node.id.end, "$fn");
      hoisted.push(`$vars.${node.id.name} = $jaz.named(${node.id.name}$fn, "${node.id.name}");`);
    } else if (node.type === "ClassDeclaration" && node.id) {
      names.add(node.id.name);
      code.prependRight(node.start, `;$vars.${node.id.name} = `).appendLeft(node.end, ";");
    } else if (node.type === "ExpressionStatement" && node.expression.type === "AssignmentExpression") {
      // Cells are strict code, but `x = 1` with no keyword is how people declare in a REPL.
      const { operator, left } = node.expression;
      if (operator === "=" && left.type === "Identifier") target(left);
    }
  }
  if (/\bvar\b/.test(code.original)) {
    ancestor(program, {
      VariableDeclaration(node, _, ancestors) {
        if (node.kind === "var" && !inOwnScope(ancestors)) variables(node, ancestors.at(-2) as AnyNode);
      },
    });
  }
  return { names, hoisted: hoisted.join(" "), rewritten };
}
