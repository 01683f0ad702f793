import type { Schema } from "@cfworker/json-schema";
import { isPlainObject } from "../kinds.js";
import type { SchemaOptions } from "./contract.js";
import { childrenOf, loadDocument, type SchemaDocument } from "./json-schema-document.js";

export const usesOpenApi = (schema: object): boolean =>
  /"(nullable|x-nullable|readOnly)":true|"discriminator":/.test(JSON.stringify(schema));

/** Keywords besides `type` and `enum` that can reject null. */
const COMBINING = ["$ref", "allOf", "anyOf", "oneOf", "not", "const"];

/** A schema, and those that it includes by `$ref` and `allOf`. */
function withIncluded(document: SchemaDocument, schema: Schema): Schema[] {
  const all = new Set([schema]);
  for (const member of all) for (const child of childrenOf(document, member, ["allOf"])) all.add(child);
  return [...all];
}

/** A required property that is `readOnly` is required in responses only. */
function dropReadOnly(document: SchemaDocument, schema: Schema): void {
  const members = withIncluded(document, schema);
  const isReadOnly = (name: string) =>
    members
      .map(({ properties }) => properties?.[name])
      .some((property) => isPlainObject(property) && withIncluded(document, property).some(({ readOnly }) => readOnly));
  for (const member of members) member.required &&= member.required.filter((name) => !isReadOnly(name));
}

/** OpenAPI 3.0.3 ignores `nullable` beside `enum` or `$ref`, but generators put it there to allow null. */
function allowNull(schema: Schema): void {
  if (schema.type) schema.type = [schema.type, "null" as const].flat();
  if (schema.enum) schema.enum = [...schema.enum, null];
  const keywords = COMBINING.filter((keyword) => keyword in schema);
  if (keywords.length === 0) return;
  const moved = Object.fromEntries(keywords.map((keyword) => [keyword, schema[keyword]]));
  for (const keyword of keywords) delete schema[keyword];
  schema.anyOf = [moved, { type: "null" }];
}

/** Converts to plain JSON Schema. Boolean exclusive bounds stay, since the validator reads them as draft 4. */
export function fromOpenApi(schema: object, options: SchemaOptions): Schema {
  const document = loadDocument(schema, options);
  const schemas = [...document.uses.keys()];
  for (const part of schemas) dropReadOnly(document, part);
  for (const part of schemas) {
    // The discriminator selects the member, so a value may match several and still be valid.
    if (part.discriminator && part.oneOf) {
      part.allOf = [...(part.allOf ?? []), { anyOf: part.oneOf }];
      delete part.oneOf;
    }
    if (part.nullable === true || part["x-nullable"] === true) allowNull(part);
  }
  return document.root;
}
