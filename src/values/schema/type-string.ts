// Converts a TypeScript type in a string to the `RuntimeType` that type-match.ts checks values against.

import { UsageError } from "../errors.js";
import { isObject } from "../kinds.js";
import { formatCount } from "../text.js";
import { BUILT_IN_TYPES, predicateType } from "./constructors.js";
import { limitsFor, type SchemaOptions } from "./contract.js";
import { oneLine, tooDeep } from "./mismatch.js";
import type { RuntimeType, TypeField } from "./type-match.js";
import { parseType, type TypeNode } from "./type-syntax.js";

const SUPPORTED =
  "primitives, literals, unions, intersections, arrays, tuples, object and function types, " +
  "Record, Partial, Map, Set, Date and typed arrays";

const UNKNOWN: RuntimeType = { kind: "unknown", text: "unknown" };
const FUNCTION = BUILT_IN_TYPES.get("Function") as RuntimeType;
const KEYWORDS = new Map<string, RuntimeType | undefined>([
  ...["Number", "String", "Boolean", "BigInt", "Symbol"].map((name) => [name, BUILT_IN_TYPES.get(name)] as const),
  ["Unknown", UNKNOWN],
  ["Any", UNKNOWN],
  ["Null", { kind: "literal", text: "null", value: null }],
  ["Undefined", { kind: "literal", text: "undefined", value: undefined }],
  ["Void", { kind: "literal", text: "void", value: undefined }],
  ["Object", predicateType("object", isObject)],
  ["Never", predicateType("never", () => false)],
]);

const quoted = (text: string) => JSON.stringify(oneLine(text, 60));

function unsupported(text: string): never {
  throw new SyntaxError(`${quoted(text)} is not supported`);
}

const membersOf = (type: RuntimeType): readonly RuntimeType[] => (type.kind === "union" ? type.members : [type]);

function arrayOf(text: string, rest: RuntimeType): RuntimeType {
  return { kind: "array", text, head: [], required: 0, rest, tail: [] };
}

function orUndefined(type: RuntimeType): RuntimeType {
  return { kind: "union", text: type.text, members: [...membersOf(type), KEYWORDS.get("Undefined") as RuntimeType] };
}

function recordOf(text: string, keys: RuntimeType, type: RuntimeType): Extract<RuntimeType, { kind: "object" }> {
  const fields: TypeField[] = [];
  const indexKeys = new Set<string>();
  for (const key of membersOf(keys)) {
    if (key.kind === "literal") fields.push({ key: String(key.value), type, optional: false });
    else if (key.text === "string" || key.text === "number" || key === UNKNOWN) indexKeys.add(key.text);
    else unsupported(text);
  }
  const numeric = indexKeys.size === 1 && indexKeys.has("number");
  return { kind: "object", text, fields, index: indexKeys.size > 0 ? { numeric, type } : undefined };
}

function withOptional(text: string, type: RuntimeType, optional: boolean): RuntimeType {
  if (type.kind === "union" || type.kind === "intersection") {
    return { ...type, text, members: type.members.map((member) => withOptional(member.text, member, optional)) };
  }
  if (type.kind === "array") unsupported(text);
  if (type.kind !== "object") return type;
  const index = type.index && optional ? { ...type.index, type: orUndefined(type.index.type) } : type.index;
  return { ...type, text, index, fields: type.fields.map((field) => ({ ...field, optional })) };
}

function genericType(text: string, name: string, parameters: readonly RuntimeType[]): RuntimeType {
  const [first = UNKNOWN, second = UNKNOWN] = parameters;
  switch (`${name.replace(/^Readonly(?=Array$|Map$|Set$)/, "")}/${parameters.length}`) {
    case "Array/1":
      return arrayOf(text, first);
    case "Set/1":
      return { kind: "set", text, item: first };
    case "Map/2":
      return { kind: "map", text, key: first, item: second };
    case "Record/2":
      return recordOf(text, first, second);
    case "Partial/1":
    case "Required/1":
      return withOptional(text, first, name === "Partial");
    case "Readonly/1":
      return first;
    default:
      return (parameters.length === 0 && BUILT_IN_TYPES.get(name)) || unsupported(text);
  }
}

function literal(text: string, node: TypeNode): RuntimeType {
  if (node.type === "Literal") return { kind: "literal", text, value: node.value };
  if (node.operator === "-" && node.argument.type === "Literal") {
    return { kind: "literal", text, value: -(node.argument.value as number) };
  }
  return node.quasis?.length === 1 ? { kind: "literal", text, value: node.quasis[0]?.value.cooked } : unsupported(text);
}

function fromSource(source: string, maxDepth: number): RuntimeType {
  const { root, textOf } = parseType(source);

  function tuple(node: TypeNode, inner: (node?: TypeNode) => RuntimeType): RuntimeType {
    const [head, tail]: [RuntimeType[], RuntimeType[]] = [[], []];
    let rest: RuntimeType | undefined;
    let required = 0;
    for (const element of node.elementTypes) {
      if (element.type === "TSRestType") {
        const spread = inner(element.typeAnnotation);
        if (rest || spread.kind !== "array" || spread.head.length + spread.tail.length > 0) unsupported(textOf(node));
        rest = spread.rest;
      } else if (element.optional || element.type === "TSOptionalType") {
        if (rest) unsupported(textOf(node));
        head.push(orUndefined(inner(element)));
      } else {
        (rest ? tail : head).push(inner(element));
        required = head.length + tail.length;
      }
    }
    return { kind: "array", text: textOf(node), head, required, rest, tail };
  }

  function object(node: TypeNode, inner: (node?: TypeNode) => RuntimeType): RuntimeType {
    const fields: TypeField[] = [];
    let index: { numeric: boolean; type: RuntimeType } | undefined;
    for (const member of node.members) {
      const text = textOf(member);
      if (member.type === "TSIndexSignature" && !index) {
        const record = recordOf(text, inner(member.parameters[0]?.typeAnnotation), inner(member.typeAnnotation));
        index = record.index ?? unsupported(text);
        continue;
      }
      if (member.computed || !member.key) unsupported(text);
      const type = member.type === "TSMethodSignature" ? FUNCTION : inner(member.typeAnnotation);
      fields.push({ key: member.key.name ?? String(member.key.value), type, optional: member.optional === true });
    }
    return { kind: "object", text: textOf(node), fields, index };
  }

  function read(node: TypeNode | undefined, depth: number): RuntimeType {
    if (!node) return UNKNOWN;
    if (depth > maxDepth) throw new SyntaxError(tooDeep(maxDepth));
    const text = textOf(node);
    const inner = (child?: TypeNode) => read(child, depth + 1);
    switch (node.type) {
      case "TSTypeAnnotation":
      case "TSOptionalType":
        return read(node.typeAnnotation, depth);
      case "TSParenthesizedType":
        return inner(node.typeAnnotation);
      case "TSNamedTupleMember":
        return read(node.elementType, depth);
      case "TSTypeOperator":
        return node.operator === "readonly" ? inner(node.typeAnnotation) : unsupported(text);
      case "TSLiteralType":
        return literal(text, node.literal);
      case "TSUnionType":
        return { kind: "union", text, members: node.types.map(inner).flatMap(membersOf) };
      case "TSIntersectionType":
        return { kind: "intersection", text, members: node.types.map(inner) };
      case "TSArrayType":
        return arrayOf(text, inner(node.elementType));
      case "TSTupleType":
        return tuple(node, inner);
      case "TSTypeLiteral":
        return object(node, inner);
      case "TSFunctionType":
      case "TSConstructorType":
        return { ...FUNCTION, text };
      case "TSTypeReference":
        return genericType(text, textOf(node.typeName), node.typeArguments?.params.map(inner) ?? []);
      default:
        return KEYWORDS.get(/^TS(\w+)Keyword$/.exec(node.type)?.[1] ?? "") ?? unsupported(text);
    }
  }

  // The model reads the type as it was written, comments and all.
  return { ...read(root, 0), text: source };
}

export function parseRuntimeType(text: string, options: SchemaOptions): RuntimeType {
  const { chars, depth } = limitsFor(options);
  if (text.length > chars)
    throw new UsageError(`${options.name} is over ${formatCount(chars)} characters; shorten it.`);
  try {
    return fromSource(text.trim(), depth);
  } catch (cause) {
    if (!(cause instanceof SyntaxError)) throw cause;
    throw new UsageError(`${options.name} is not a usable TypeScript type: ${cause.message}; use ${SUPPORTED}.`);
  }
}
