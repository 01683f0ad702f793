import { cached } from "../once.js";
import type { SchemaDocument, Subschema } from "./json-schema-document.js";
import { TYPE_KEYWORD } from "./json-schema-render.js";

/** Keywords that may refuse `{}` in ways that are not followed here. */
const OTHER_CONDITIONS = ["const", "enum", "not", "if", "$recursiveRef", "$dynamicRef", TYPE_KEYWORD];
const MAX_DEPTH = 32;

/** What a schema says of `{}`. One that is `silent` may stand for a check that JSON Schema cannot express. */
type EmptyVerdict = "refuses" | "silent" | "allows";

const ofAny = (verdicts: EmptyVerdict[]): EmptyVerdict =>
  verdicts.includes("allows") ? "allows" : verdicts.includes("silent") ? "silent" : "refuses";
const ofAll = (verdicts: EmptyVerdict[]): EmptyVerdict => (verdicts.includes("refuses") ? "refuses" : ofAny(verdicts));
const ofOne = (verdicts: EmptyVerdict[]): EmptyVerdict =>
  verdicts.filter((verdict) => verdict !== "refuses").length === 1 ? ofAny(verdicts) : "refuses";

function ownVerdict(schema: Exclude<Subschema, boolean>): EmptyVerdict {
  const { type, properties, required = [], minProperties = 0 } = schema;
  if (required.length + minProperties > 0 || OTHER_CONDITIONS.some((key) => schema[key] !== undefined))
    return "refuses";
  if (type === undefined) return properties ? "allows" : "silent";
  return [type].flat().includes("object") ? "allows" : "refuses";
}

/** Whether a JSON Schema is for an object that has no required property. */
export function requiresNoProperty(document: SchemaDocument): boolean {
  const known = new Map<Subschema, EmptyVerdict>();

  function verdictOf(schema: Subschema | undefined, depth: number): EmptyVerdict {
    if (schema === false || depth > MAX_DEPTH) return "refuses";
    if (typeof schema !== "object") return "silent";
    const each = (parts: (Subschema | undefined)[]) => parts.map((part) => verdictOf(part, depth + 1));
    const { allOf = [], anyOf = [true], oneOf = [true] } = schema;
    return cached(known, schema, () =>
      ofAll([ownVerdict(schema), ...each([document.target(schema), ...allOf]), ofAny(each(anyOf)), ofOne(each(oneOf))]),
    );
  }

  return verdictOf(document.root, 0) === "allows";
}
