import type { SchemaDocument, Subschema } from "./json-schema-document.js";
import { TYPE_KEYWORD } from "./json-schema-render.js";

/** Keywords that may refuse `{}` in ways that are not followed here. */
const OTHER_CONDITIONS = ["const", "enum", "not", "if", "$recursiveRef", "$dynamicRef", TYPE_KEYWORD];

/** Whether a JSON Schema is for an object that has no required property. */
export function requiresNoProperty(document: SchemaDocument): boolean {
  const verdicts = new Map<Subschema, boolean>();

  function allowsEmpty(schema: Subschema | undefined): boolean {
    if (typeof schema !== "object") return schema !== false;
    const known = verdicts.get(schema);
    if (known !== undefined) return known;
    // This ends a cycle of references.
    verdicts.set(schema, false);
    const { type = "object", required = [], minProperties = 0, allOf = [], anyOf, oneOf } = schema;
    const verdict =
      [type].flat().includes("object") &&
      required.length + minProperties === 0 &&
      !OTHER_CONDITIONS.some((keyword) => schema[keyword] !== undefined) &&
      [document.target(schema), ...allOf].every(allowsEmpty) &&
      (!anyOf || anyOf.some(allowsEmpty)) &&
      (!oneOf || oneOf.filter(allowsEmpty).length === 1);
    verdicts.set(schema, verdict);
    return verdict;
  }

  // A schema with no keyword of these may stand for a check that JSON Schema cannot express.
  const namesObject = [...document.uses.keys()].some(
    ({ type, properties }) => properties || [type].flat().includes("object"),
  );
  return namesObject && allowsEmpty(document.root);
}
