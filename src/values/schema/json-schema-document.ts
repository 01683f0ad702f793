import { dereference, type Schema } from "@cfworker/json-schema";
import { isPlainObject } from "../kinds.js";
import { limitsFor, type SchemaOptions } from "./contract.js";
import { jsonCopy } from "./json-copy.js";

export type Subschema = Schema | boolean;

/** A private copy of a JSON Schema, with its references resolved. */
export interface SchemaDocument {
  readonly root: Schema;
  readonly lookup: Record<string, Subschema>;
  /** Every subschema that can be applied, with the number of places that lead to it. */
  readonly uses: ReadonlyMap<Schema, number>;
  /** The subschema that a schema's `$ref` leads to. */
  target(schema: Schema): Subschema | undefined;
}

/** The keywords whose subschemas apply to the same value as their parent, and not to a property or an item. */
export const IN_PLACE_APPLICATORS = [
  "allOf",
  "anyOf",
  "oneOf",
  "not",
  "if",
  "then",
  "else",
  "dependentSchemas",
  "dependencies",
];
export const APPLICATORS = [
  ...IN_PLACE_APPLICATORS,
  ...["properties", "patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames"],
  ...["prefixItems", "items", "additionalItems", "unevaluatedItems", "contains"],
];
/** The applicators whose value is an object of subschemas. */
const MAP_APPLICATORS = ["properties", "patternProperties", "dependentSchemas", "dependencies"];

export function loadDocument(schema: unknown, options: SchemaOptions): SchemaDocument {
  const { chars, depth } = limitsFor(options);
  // Each level of a type takes two levels of JSON: `properties`, and then the property's name.
  const root = jsonCopy(schema, { chars, values: chars / 4, depth: depth * 2 }).copy as Schema;
  const lookup = dereference(root);
  const uses = new Map([[root, 1]]);
  const document: SchemaDocument = { root, lookup, uses, target: (from) => lookup[from.__absolute_ref__ ?? ""] };
  for (const parent of uses.keys()) {
    for (const child of childrenOf(document, parent)) uses.set(child, (uses.get(child) ?? 0) + 1);
  }
  return document;
}

/** The subschemas directly under some keywords, and the one that `$ref` leads to. */
export function childrenOf(document: SchemaDocument, schema: Schema, keywords = APPLICATORS): Schema[] {
  const under = (keyword: string) =>
    MAP_APPLICATORS.includes(keyword) ? Object.values(schema[keyword] ?? {}) : schema[keyword];
  return [document.target(schema), ...keywords.flatMap(under)].filter(isPlainObject);
}
