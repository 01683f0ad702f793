import type { Schema } from "@cfworker/json-schema";
import { isIdentifier } from "../kinds.js";
import { blockComment } from "../text.js";
import type { SchemaDocument, Subschema } from "./json-schema-document.js";
import { oneLine } from "./mismatch.js";

/** Our own keyword, for a type that JSON Schema cannot express, such as Date. */
export const TYPE_KEYWORD = "x-jaz-type";

interface RenderedType {
  readonly text: string;
  /** The operator at its top level, which decides whether it needs parentheses. */
  readonly operator?: "|" | "&";
}

const UNKNOWN: RenderedType = { text: "unknown" };
const NEVER: RenderedType = { text: "never" };
const BOUNDS = { minimum: ">=", exclusiveMinimum: ">", maximum: "<=", exclusiveMaximum: "<" };
/** Constraints that a TypeScript type cannot express. They are quoted verbatim in a comment. */
const QUOTED = [
  ...["multipleOf", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"],
  ...["contains", "minContains", "maxContains", "not", "if", "then", "else", "dependentRequired", "default"],
];

function notesOn(schema: Schema): string[] {
  const notes: string[] = [];
  const types = [schema.type].flat();
  if (typeof schema.description === "string" && schema.description) notes.push(oneLine(schema.description, 300));
  if (types.includes("integer") && !types.includes("number")) notes.push("integer");
  for (const [keyword, sign] of Object.entries(BOUNDS)) {
    const bound = schema[keyword];
    // Draft 4 makes a bound exclusive with a flag beside it.
    const strict = schema[keyword.replace(/^m/, "exclusiveM")] === true;
    if (typeof bound !== "number" || Math.abs(bound) === Number.MAX_SAFE_INTEGER) continue;
    notes.push(`${strict ? sign[0] : sign} ${bound}`);
  }
  if (schema.format) notes.push(oneLine(String(schema.format), 40));
  // Libraries repeat a format as a long pattern, which adds nothing.
  if (schema.pattern && !(schema.format && schema.pattern.length > 40)) {
    notes.push(`matches /${oneLine(String(schema.pattern), 200)}/`);
  }
  const isTuple = schema.prefixItems !== undefined && schema.maxItems === schema.prefixItems.length;
  for (const keyword of QUOTED) {
    if (isTuple && keyword.endsWith("Items") && keyword !== "uniqueItems") continue;
    if (schema[keyword] !== undefined) notes.push(`${keyword} ${oneLine(JSON.stringify(schema[keyword]), 200)}`);
  }
  return notes;
}

function join(operator: "|" | "&", parts: readonly RenderedType[]): RenderedType {
  const neutral = operator === "|" ? NEVER : UNKNOWN;
  const distinct = [...new Map(parts.filter((part) => part !== neutral).map((part) => [part.text, part])).values()];
  if (distinct.length < 2) return distinct[0] ?? neutral;
  const texts = distinct.map((part) => (operator === "&" && part.operator === "|" ? `(${part.text})` : part.text));
  return { text: texts.join(` ${operator} `), operator };
}

const parenthesized = ({ text, operator }: RenderedType) => (operator || text.endsWith("*/") ? `(${text})` : text);
const literal = (value: unknown): RenderedType => ({ text: JSON.stringify(value) });

function impliedTypes(schema: Schema): string[] {
  if (schema.properties || schema.required || schema.additionalProperties) return ["object"];
  return schema.items || schema.prefixItems ? ["array"] : [];
}

/** Renders a JSON Schema as TypeScript. A subschema with several uses gets a name, to keep the text short. */
export function typeRenderer(document: SchemaDocument) {
  const names = new Map<Schema, string>();
  const taken = new Set(["Record", "Date", "Map", "Set"]);

  function nameOf(schema: Schema): string {
    const known = names.get(schema);
    if (known) return known;
    const hint = String(
      schema.title ?? /(?:\$defs|definitions)\/(\w+)$/.exec(schema.__absolute_uri__ ?? "")?.[1] ?? "",
    );
    const stem = /^[a-z]\w{0,39}$/i.test(hint) ? hint.replace(/^./, (first) => first.toUpperCase()) : "T";
    let name = stem;
    for (let nth = names.size + 1; taken.has(name); nth++) name = `${stem}${nth}`;
    taken.add(name);
    names.set(schema, name);
    return name;
  }

  function array(schema: Schema): string {
    const listed = Array.isArray(schema.items);
    const head = (listed ? schema.items : schema.prefixItems) as Subschema[] | undefined;
    const rest = (listed ? schema.additionalItems : schema.items) as Subschema | undefined;
    if (!head) return `${parenthesized(render(rest))}[]`;
    const elements = head.map((item, at) =>
      at < (schema.minItems ?? 0) ? render(item).text : `${parenthesized(render(item))}?`,
    );
    const closed = rest === false || (schema.maxItems ?? Infinity) <= head.length;
    return `[${[...elements, ...(closed ? [] : [`...${parenthesized(render(rest))}[]`])].join(", ")}]`;
  }

  function object(schema: Schema): string {
    const { properties = {}, patternProperties = {}, additionalProperties: others, propertyNames } = schema;
    const required = new Set(schema.required);
    const declared = new Map<string, Subschema | undefined>(Object.entries(properties));
    const other = others === undefined || others === false ? NEVER : render(others);
    const fields = [...new Set([...declared.keys(), ...required])].map((key) => {
      const type = declared.has(key) ? render(declared.get(key)) : other === NEVER ? UNKNOWN : other;
      return `${isIdentifier(key) ? key : JSON.stringify(key)}${required.has(key) ? "" : "?"}: ${type.text}`;
    });
    const patterned = Object.entries(patternProperties).map(([pattern, type]) => ({
      text: `${render(type).text} ${blockComment(`where the key matches /${oneLine(pattern, 200)}/`)}`,
    }));
    const rest = join("|", [other, ...patterned]);
    if (fields.length > 0) {
      const allKeysListed = rest === NEVER || propertyNames?.enum?.every((key) => required.has(key));
      return `{ ${[...fields, ...(allKeysListed ? [] : [`[key: string]: ${rest.text}`])].join("; ")} }`;
    }
    if (rest === NEVER && others === false) return "{}";
    const keys = propertyNames ? render(propertyNames).text.replace(/^unknown/, "string") : "string";
    const record = `Record<${keys}, ${rest === NEVER ? "unknown" : rest.text}>`;
    return propertyNames?.enum ? `Partial<${record}>` : record;
  }

  function ownType(schema: Schema): RenderedType {
    if (typeof schema[TYPE_KEYWORD] === "string") return { text: schema[TYPE_KEYWORD] };
    if (schema.const !== undefined) return literal(schema.const);
    if (schema.enum) return join("|", schema.enum.map(literal));
    const types = new Set(schema.type === undefined ? impliedTypes(schema) : [schema.type].flat());
    const text = (type: string) =>
      type === "object" ? object(schema) : type === "array" ? array(schema) : type === "integer" ? "number" : type;
    const members = [...types].map((type) => ({ text: text(type) }));
    return members.length === 0 ? UNKNOWN : join("|", members);
  }

  function expand(schema: Schema): RenderedType {
    const unions = [schema.anyOf, schema.oneOf].map((members) => (members ? join("|", members.map(render)) : UNKNOWN));
    const parts = [ownType(schema), render(document.target(schema)), ...(schema.allOf ?? []).map(render), ...unions];
    const rendered = join("&", parts);
    const notes = notesOn(schema);
    return notes.length === 0 ? rendered : { ...rendered, text: `${rendered.text} ${blockComment(notes.join("; "))}` };
  }

  function render(schema: Subschema | undefined): RenderedType {
    if (typeof schema !== "object") return schema === false ? NEVER : UNKNOWN;
    return (document.uses.get(schema) ?? 0) > 1 ? { text: nameOf(schema) } : expand(schema);
  }

  const main = render(document.root).text;
  const definitions: string[] = [];
  // Expanding a name can add more names, which this loop then visits too.
  for (const [schema, name] of names) definitions.push(`type ${name} = ${expand(schema).text}`);
  return {
    rootType: definitions.length === 0 ? main : `${main} where ${definitions.join("; ")}`,
    typeOf: (schema: Subschema | undefined) => (typeof schema === "object" ? expand(schema) : render(schema)).text,
  };
}
