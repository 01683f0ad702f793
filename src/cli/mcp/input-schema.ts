// An agent's `input` as the JSON Schema that MCP lists. It only informs the client: the agent checks each call itself.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { toJSONSchema } from "zod/v4/core";
import { isObject, isPlainObject } from "../../values/kinds.js";
import type { RuntimeType } from "../../values/schema/type-match.js";
import { parseRuntimeType } from "../../values/schema/type-string.js";
import { isZod4 } from "../../values/schema/zod.js";
import type { Schema } from "../../values/schema.js";

export type ListedSchema = Record<string, unknown>;

const TARGET = "draft-2020-12";
const PRIMITIVES = ["string", "number", "boolean"];

const isUndefined = (type: RuntimeType) => type.kind === "literal" && type.value === undefined;

/** A part that JSON cannot express allows any value, and has its type as a description. */
function fromType(type: RuntimeType): ListedSchema {
  switch (type.kind) {
    case "unknown":
      return {};
    case "literal":
      if (type.value === null) return { type: "null" };
      if (PRIMITIVES.includes(typeof type.value)) return { type: typeof type.value, const: type.value };
      break;
    case "test":
      if (PRIMITIVES.includes(type.text)) return { type: type.text };
      break;
    case "union": {
      const [first = {}, ...others] = type.members.filter((member) => !isUndefined(member)).map(fromType);
      return others.length === 0 ? first : { anyOf: [first, ...others] };
    }
    case "intersection":
      return { allOf: type.members.map(fromType) };
    case "array":
      return {
        type: "array",
        ...(type.head.length > 0 && { prefixItems: type.head.map(fromType) }),
        ...(type.required > 0 && { minItems: type.required }),
        items: type.rest && type.tail.length === 0 ? fromType(type.rest) : {},
        ...(!type.rest && { maxItems: type.head.length }),
      };
    case "object":
      return {
        type: "object",
        properties: Object.fromEntries(type.fields.map((field) => [field.key, fromType(field.type)])),
        required: type.fields.filter((field) => !field.optional).map(({ key }) => key),
        ...(type.index && !type.index.numeric && { additionalProperties: fromType(type.index.type) }),
      };
  }
  return { description: type.text };
}

function fromStandard(schema: StandardSchemaV1): ListedSchema | undefined {
  const { jsonSchema } = schema["~standard"] as Partial<StandardJSONSchemaV1.Props>;
  try {
    if (jsonSchema) {
      const libraryOptions = isZod4(schema) ? { unrepresentable: "any" } : undefined;
      return jsonSchema.input({ target: TARGET, libraryOptions });
    }
    // The schemas of zod/mini carry no converter.
    if (isZod4(schema)) return { ...toJSONSchema(schema, { target: TARGET, io: "input", unrepresentable: "any" }) };
  } catch {
    // It can still validate, and its mismatches tell the client what is required.
  }
  return undefined;
}

function convert(input: Schema | undefined): ListedSchema | undefined {
  if (typeof input === "string") return fromType(parseRuntimeType(input, { name: "input" }));
  if (isObject(input) && "~standard" in input) return fromStandard(input as StandardSchemaV1);
  return isPlainObject(input) ? input : undefined;
}

/** MCP requires the type "object" at the root, and one tool without it would fail the whole list. */
export function listedSchemaOf(input: Schema | undefined): ListedSchema {
  return { ...(convert(input) ?? { properties: {}, additionalProperties: true }), type: "object" };
}
