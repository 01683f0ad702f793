import type { AnyNode, Pattern, Program } from "acorn";
import { ancestor } from "acorn-walk";
import { isClass, isFunction } from "../cell/declarations.js";
import type { InputWrite, ValueKind } from "./summary.js";

/** An `InputWrite` whose value has yet to be analysed. `value` is absent for `let name;`. */
export interface FoundWrite extends Pick<InputWrite, "name" | "form"> {
  readonly target: AnyNode;
  readonly value: AnyNode | undefined;
}

const RUNS_ONCE = /^(?:Program|(?:Expression|Block|Try)Statement|(?:Sequence|Assignment)Expression)$/;
const DECLARES_AT_TOP = /^(?:Program|VariableDeclaration|Export\w+)$/;
const NO_LITERAL = Symbol();

function keyOf(field: AnyNode): string | undefined {
  if (field.type !== "Property" || field.computed) return undefined;
  return field.key.type === "Identifier" ? field.key.name : String((field.key as { value?: unknown }).value);
}

/** Pairs each name in a pattern with its own part of the value, or with all of the value if that cannot be told. */
function* bindingsOf(pattern: Pattern | null, value: AnyNode | undefined): Generator<[string, AnyNode | undefined]> {
  if (pattern?.type === "Identifier") yield [pattern.name, value];
  else if (pattern?.type === "RestElement") yield* bindingsOf(pattern.argument, value);
  else if (pattern?.type === "AssignmentPattern") yield* bindingsOf(pattern.left, value);
  else if (pattern?.type === "ArrayPattern") {
    const parts = value?.type === "ArrayExpression" ? value.elements : [];
    const isPlain = parts.every((part) => part?.type !== "SpreadElement");
    for (const [at, element] of pattern.elements.entries()) {
      yield* bindingsOf(element, (isPlain && element?.type !== "RestElement" && parts[at]) || value);
    }
  } else if (pattern?.type === "ObjectPattern") {
    const fields = value?.type === "ObjectExpression" ? value.properties : [];
    const parts = new Map(fields.map((field) => [keyOf(field), "value" in field ? field.value : value]));
    for (const field of pattern.properties) {
      if (field.type === "RestElement") yield* bindingsOf(field, value);
      else yield* bindingsOf(field.value, (!parts.has(undefined) && parts.get(keyOf(field))) || value);
    }
  } else if (pattern?.type === "MemberExpression" && !pattern.computed && pattern.property.type === "Identifier") {
    const { object, property } = pattern;
    if (object.type === "Identifier" && object.name === "globalThis") yield [property.name, value];
  }
}

/** Every declaration and plain assignment of one of the names, in order. A loop's variable is left out. */
export function findWrites(program: Program, names: { has(name: string): boolean }): FoundWrite[] {
  const found: FoundWrite[] = [];
  const add = (target: Pattern, value: AnyNode | undefined, form: "declaration" | "assignment", path: AnyNode[]) => {
    for (const [name, part] of bindingsOf(target, value)) {
      if (!names.has(name)) continue;
      const atTop = path
        .slice(0, -1)
        .every(({ type }) => (form === "assignment" ? RUNS_ONCE : DECLARES_AT_TOP).test(type));
      found.push({ name, target, value: part, form: atTop ? form : "nested" });
    }
  };
  ancestor(program, {
    VariableDeclarator({ id, init }, _, path) {
      const { kind } = path.at(-2) as { kind?: string };
      const isLoopVariable = /^For/.test(path.at(-3)?.type ?? "");
      if (!isLoopVariable && (init || kind !== "var")) add(id, init ?? undefined, "declaration", path as AnyNode[]);
    },
    AssignmentExpression({ operator, left, right }, _, path) {
      if (operator === "=") add(left, right, "assignment", path as AnyNode[]);
    },
    FunctionDeclaration: (node, _, path) => void (node.id && add(node.id, node, "declaration", path as AnyNode[])),
    ClassDeclaration: (node, _, path) => void (node.id && add(node.id, node, "declaration", path as AnyNode[])),
  });
  // `let rows;` is judged by what is then assigned to it.
  const assigned = new Set(found.flatMap(({ name, value }) => (value ? name : [])));
  return found
    .filter(({ name, value }) => value || !assigned.has(name))
    .sort((a, b) => a.target.start - b.target.start);
}

function literalOf(node: AnyNode | null): unknown {
  if (node?.type === "Literal") return node.regex ? NO_LITERAL : node.value;
  if (node?.type === "Identifier" && node.name === "undefined") return undefined;
  if (node?.type === "TemplateLiteral" && node.expressions.length === 0) return node.quasis[0]?.value.cooked;
  if (node?.type === "UnaryExpression" && node.operator === "-") {
    const number = literalOf(node.argument);
    return typeof number === "number" ? -number : NO_LITERAL;
  }
  if (node?.type === "ArrayExpression") {
    const items = node.elements.map(literalOf);
    return items.includes(NO_LITERAL) ? NO_LITERAL : items;
  }
  if (node?.type !== "ObjectExpression") return NO_LITERAL;
  const entries = node.properties.map((field) => [keyOf(field), literalOf("value" in field ? field.value : null)]);
  return entries.some(([key, value]) => key === undefined || value === NO_LITERAL)
    ? NO_LITERAL
    : Object.fromEntries(entries);
}

function kindOf(node: AnyNode, literal: unknown): ValueKind {
  if (isFunction(node) || isClass(node)) return "function";
  if (node.type === "ArrayExpression") return "list";
  if (/^(?:Object|New|Call)Expression$/.test(node.type)) return "object";
  if (typeof literal === "string" || node.type === "TemplateLiteral") return "string";
  return typeof literal === "number" ? "number" : "other";
}

/** What can be told of a value from its source alone. */
export function describeValue(node: AnyNode | undefined): Pick<InputWrite, "kind" | "isEmpty" | "literal"> {
  if (!node) return { kind: "other", isEmpty: true };
  const literal = literalOf(node);
  const kind = kindOf(node, literal);
  if (literal === NO_LITERAL) return { kind, isEmpty: node.type === "NewExpression" && node.arguments.length === 0 };
  return { kind, literal, isEmpty: !literal || (typeof literal === "object" && Object.keys(literal).length === 0) };
}
