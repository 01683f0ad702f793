import type { AnyNode, ImportDeclaration, Node, Pattern, Program, VariableDeclaration } from "acorn";
import { ancestor } from "acorn-walk";
import type MagicString from "magic-string";

export const isFunction = ({ type }: Node): boolean =>
  type === "ArrowFunctionExpression" || type === "FunctionExpression" || type === "FunctionDeclaration";
export const isClass = ({ type }: Node): boolean => type === "ClassDeclaration" || type === "ClassExpression";
export const isInsideFunction = (ancestors: readonly Node[]): boolean =>
  ancestors.some((node) => isFunction(node) || node.type === "StaticBlock");

/** Replaces a range but keeps its line breaks, so that errors name the line that the model wrote. */
export function replaceKeepingLines(code: MagicString, start: number, end: number, text: string): void {
  code.update(start, end, text + "\n".repeat(code.original.slice(start, end).split("\n").length - 1));
}

/** A function or class gets no name from `$vars.f = …`, which is what its variable may become. This gives it one. */
export function nameDefinition(code: MagicString, value: Node, name: string): void {
  if (!isFunction(value) && !isClass(value)) return;
  // A plain `__proto__` would set the object's prototype.
  const key = name === "__proto__" ? '["__proto__"]' : name;
  code.prependRight(value.start, `{ ${key}: `).appendLeft(value.end, ` }.${name}`);
}

/** A statement that passes names to a method of `$jaz`, if there are any. */
export const callWithNames = (method: string, names: ReadonlySet<string>): string =>
  names.size > 0 ? `$jaz.${method}(${JSON.stringify([...names])});` : "";

export interface PersistedDeclarations {
  readonly names: ReadonlySet<string>;
  /** Statements that must run before all others. */
  readonly hoisted: string;
  /** Identifiers that now are properties of `$vars`. */
  readonly rewritten: ReadonlySet<Node>;
}

/**
 * Rewrites each top-level declaration as an assignment to `$vars`. The variable then survives the cell and any later
 * error in it, can be redeclared, and functions from earlier turns see its newest value. With `hasConstants`, a
 * `const` is assigned to `$jaz.constants` instead, which makes it a read-only property of `$vars`.
 */
export function persistDeclarations(program: Program, code: MagicString, hasConstants = false): PersistedDeclarations {
  const names = new Set<string>();
  /** Declared as anything but a constant, which an earlier turn may have made it. */
  const assignable = new Set<string>();
  const rewritten = new Set<Node>();
  const hoisted: string[] = [];

  function declare(name: string, kind = "let"): void {
    names.add(name);
    if (hasConstants && kind !== "const" && kind !== "assignment") assignable.add(name);
  }

  function rewriteTarget(pattern: Pattern | null, kind: string, shorthand = false): void {
    if (pattern?.type === "Identifier") {
      declare(pattern.name, kind);
      rewritten.add(pattern);
      const holder = kind === "const" && hasConstants ? "$jaz.constants" : "$vars";
      code.update(pattern.start, pattern.end, `${shorthand ? `${pattern.name}: ` : ""}${holder}.${pattern.name}`);
    } else if (pattern?.type === "AssignmentPattern") rewriteTarget(pattern.left, kind, shorthand);
    else if (pattern?.type === "RestElement") rewriteTarget(pattern.argument, kind);
    else if (pattern?.type === "ArrayPattern") for (const element of pattern.elements) rewriteTarget(element, kind);
    else if (pattern?.type === "ObjectPattern") {
      for (const field of pattern.properties) {
        if (field.type === "RestElement") rewriteTarget(field, kind);
        else rewriteTarget(field.value, kind, field.shorthand);
      }
    }
  }

  function rewriteVariables(node: VariableDeclaration, parent: AnyNode): void {
    const isLoopVariable = "left" in parent && parent.left === node;
    replaceKeepingLines(code, node.start, (node.declarations[0] as Node).start, isLoopVariable ? "" : "void (");
    for (const { id, init } of node.declarations) {
      rewriteTarget(id, node.kind);
      if (id.type !== "Identifier") continue;
      if (node.kind === "var") hoisted.push(`if (!("${id.name}" in $vars)) $vars.${id.name} = undefined;`);
      else if (!init) code.appendLeft(id.end, " = undefined");
      if (init) nameDefinition(code, init, id.name);
    }
    const last = node.declarations.at(-1) as Node;
    const isStatement = !parent.type.startsWith("For") || (parent as { body?: Node }).body === node;
    if (!isLoopVariable) code.appendLeft(last.end, isStatement && last.end === node.end ? ");" : ")");
  }

  function rewriteImport(node: ImportDeclaration): void {
    const fields = node.specifiers.map((specifier) => {
      declare(specifier.local.name);
      if (specifier.type === "ImportNamespaceSpecifier") return [specifier.local.name, null];
      if (specifier.type === "ImportDefaultSpecifier") return [specifier.local.name, "default"];
      const { imported } = specifier;
      return [specifier.local.name, imported.type === "Identifier" ? imported.name : imported.value];
    });
    const load = `await $jaz.load(${JSON.stringify(node.source.value)}, ${JSON.stringify(fields)})`;
    replaceKeepingLines(code, node.start, node.end, `;${load};`);
  }

  for (const statement of program.body) {
    const inner = "declaration" in statement ? statement.declaration : undefined;
    if (inner) replaceKeepingLines(code, statement.start, inner.start, ";");
    else if (statement.type.startsWith("Export")) replaceKeepingLines(code, statement.start, statement.end, ";");
    const node = inner ?? statement;
    if (node.type === "ImportDeclaration") rewriteImport(node);
    else if (node.type === "VariableDeclaration" && /^(let|const)$/.test(node.kind)) rewriteVariables(node, program);
    else if (node.type === "FunctionDeclaration" && node.id) {
      declare(node.id.name);
      code.appendLeft(node.id.end, "$fn");
      hoisted.push(`$vars.${node.id.name} = $jaz.named(${node.id.name}$fn, "${node.id.name}");`);
    } else if (node.type === "ClassDeclaration" && node.id) {
      declare(node.id.name);
      code.prependRight(node.start, `;$vars.${node.id.name} = `).appendLeft(node.end, ";");
    } else if (node.type === "ExpressionStatement" && node.expression.type === "AssignmentExpression") {
      // Cells are strict code, but `x = 1` with no keyword is how people declare in a REPL.
      const { operator, left } = node.expression;
      if (operator === "=" && left.type === "Identifier") rewriteTarget(left, "assignment");
    }
  }
  if (/\bvar\b/.test(code.original)) {
    ancestor(program, {
      VariableDeclaration(node, _, ancestors) {
        if (node.kind === "var" && !isInsideFunction(ancestors)) rewriteVariables(node, ancestors.at(-2) as AnyNode);
      },
    });
  }
  return { names, hoisted: callWithNames("unlock", assignable) + hoisted.join(" "), rewritten };
}
