import type { Schema } from "@cfworker/json-schema";
import { inspectShort } from "../inspect-short.js";
import { isPlainObject } from "../kinds.js";
import { formatCount } from "../text.js";
import { limitsFor, type SchemaOptions } from "./contract.js";
import { APPLICATORS, childrenOf, IN_PLACE_APPLICATORS, type SchemaDocument } from "./json-schema-document.js";
import { SchemaMismatch, tooDeep } from "./mismatch.js";

type KeywordTest = (value: unknown) => boolean;

const TYPES: unknown[] = ["object", "array", "string", "number", "integer", "boolean", "null"];
const MAX_SUBSCHEMAS = 10_000;

const isSchema: KeywordTest = (value) => typeof value === "boolean" || isPlainObject(value);
const isString: KeywordTest = (value) => typeof value === "string";
const listOf = (test: KeywordTest) => (value: unknown) => Array.isArray(value) && value.every(test);
const mapOf = (test: KeywordTest) => (value: unknown) => isPlainObject(value) && Object.values(value).every(test);

function isPattern(value: unknown): boolean {
  try {
    return typeof value === "string" && new RegExp(value, "u").unicode;
  } catch {
    return false;
  }
}

/** The validator does not check schemas: a malformed keyword would accept every value, or throw on every value. */
const RULES: [keywords: string, requirement: string, test: KeywordTest][] = [
  ["type", `one of ${TYPES.join(", ")}`, (value) => [value].flat().every((type) => TYPES.includes(type))],
  ["required", "an array of names", listOf(isString)],
  ["dependentRequired", "an object of arrays of names", mapOf(listOf(isString))],
  ["enum", "an array", Array.isArray],
  ["const", "a value", () => true],
  ["$ref format", "a string", (value) => isString(value) && value !== ""],
  ["uniqueItems", "true or false", (value) => typeof value === "boolean"],
  ["pattern", "a regular expression that is valid with the u flag", isPattern],
  ["minimum maximum multipleOf minLength maxLength minItems maxItems", "a number", Number.isFinite],
  ["minProperties maxProperties minContains maxContains", "a number", Number.isFinite],
  ["exclusiveMinimum exclusiveMaximum", "a number", (value) => Number.isFinite(value) || typeof value === "boolean"],
  ["allOf anyOf oneOf prefixItems", "an array of schemas", listOf(isSchema)],
  ["items", "a schema", (value) => isSchema(value) || listOf(isSchema)(value)],
  ["not if then else contains propertyNames additionalProperties additionalItems", "a schema", isSchema],
  ["unevaluatedProperties unevaluatedItems", "a schema", isSchema],
  ["properties dependentSchemas", 'an object of schemas, such as { name: { type: "string" } }', mapOf(isSchema)],
  ["dependencies", "an object of schemas", mapOf((value) => isSchema(value) || listOf(isString)(value))],
  [
    "patternProperties",
    "an object from regular expressions to schemas",
    (value) => mapOf(isSchema)(value) && Object.keys(value as object).every(isPattern),
  ],
];
const RULE_FOR = new Map(
  RULES.flatMap(([keywords, ...rule]) => keywords.split(" ").map((key) => [key, rule] as const)),
);

function auditKeywords(document: SchemaDocument, schema: Schema, untrusted?: boolean): void {
  for (const [keyword, value] of Object.entries(schema)) {
    if (untrusted && (keyword === "pattern" || keyword === "patternProperties")) {
      throw new SchemaMismatch(`"${keyword}" is not allowed here, so leave it out and test the result yourself`);
    }
    if (keyword === "$dynamicRef" || keyword === "$recursiveRef")
      throw new SchemaMismatch(`"${keyword}" must be "$ref" here`);
    const [requirement, test] = RULE_FOR.get(keyword) ?? [];
    if (test && !test(value))
      throw new SchemaMismatch(`"${keyword}" must be ${requirement}, not ${inspectShort(value, 60)}`);
  }
  if (schema.$ref !== undefined && document.target(schema) === undefined) {
    throw new SchemaMismatch(
      `"$ref" must lead to a part of the same schema, and ${inspectShort(schema.$ref, 80)} does not`,
    );
  }
}

/** How many subschemas there would be with each `$ref` written out, and whether one leads back to itself. */
function measureExpanded(document: SchemaDocument, from: Iterable<Schema>, keywords: string[], maxDepth: number) {
  const sizes = new Map<Schema, number | "open">();
  let recursive = false;
  function sizeOf(schema: Schema, depth: number): number {
    const known = sizes.get(schema);
    recursive ||= known === "open";
    if (known !== undefined) return known === "open" ? 1 : known;
    if (depth > maxDepth) throw new SchemaMismatch(tooDeep(maxDepth));
    sizes.set(schema, "open");
    const size = childrenOf(document, schema, keywords).reduce((sum, child) => sum + sizeOf(child, depth + 1), 1);
    sizes.set(schema, size);
    return size;
  }
  const [size = 0] = Array.from(from, (schema) => sizeOf(schema, 0));
  return { size, recursive };
}

/** Throws `SchemaMismatch` with the reason if a JSON Schema is malformed, or too costly to check values against. */
export function auditSchema(document: SchemaDocument, options: SchemaOptions): { recursive: boolean } {
  const { root } = document;
  const keys = Object.keys(root);
  const isAnnotation = (key: string) => /^(\$\w+|title|description)$/.test(key) && !TYPES.includes(root[key]);
  if (!keys.some((key) => RULE_FOR.has(key)) && !keys.every(isAnnotation)) {
    throw new SchemaMismatch(
      'it has no keyword such as "type"; to list fields, write a string such as "{ name: string }"',
    );
  }
  const schemas = [...document.uses.keys()];
  for (const schema of schemas) auditKeywords(document, schema, options.untrusted);

  const maxDepth = limitsFor(options).depth * 2;
  const { size, recursive } = measureExpanded(document, [root], APPLICATORS, maxDepth);
  if (recursive && measureExpanded(document, schemas, IN_PLACE_APPLICATORS, maxDepth).recursive) {
    throw new SchemaMismatch('a "$ref" leads back to itself without going into a property or an item');
  }
  if (options.untrusted && size > MAX_SUBSCHEMAS) {
    throw new SchemaMismatch(`its "$ref"s multiply to over ${formatCount(MAX_SUBSCHEMAS)} subschemas, so use fewer`);
  }
  return { recursive };
}
