import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { ZodType } from "zod";
import type { $ZodType, $ZodTypes } from "zod/v4/core";
import { isAgentMade } from "../agent-code.js";
import { isPlainObject } from "../kinds.js";
import { lazyImport } from "../lazy-import.js";
import type { TypeShape } from "./contract.js";
import { TYPE_KEYWORD } from "./json-schema-render.js";

const loadZodCore = lazyImport(() => import("zod/v4/core"));

const MAX_NESTING = 3;
const NON_JSON_TYPES: Record<string, string> = {
  date: "Date",
  bigint: "bigint",
  symbol: "symbol",
  undefined: "undefined",
  void: "void",
  function: "Function",
};

/** Excludes agent-made objects, which could pose as a Zod schema: Zod's converter has no limit on its work. */
export const isZod4 = (schema: StandardSchemaV1): schema is $ZodType =>
  "_zod" in schema && !isPlainObject(schema) && !isAgentMade(schema);

/** Stops at the first wrong type. Through `~standard`, Zod would keep a million issues for a million rows. */
export async function validateFailFast(schema: $ZodType, value: unknown): Promise<StandardSchemaV1.Result<unknown>> {
  const { safeParseAsync } = schema as Partial<ZodType>;
  if (!safeParseAsync) return schema["~standard"].validate(value);
  const result = await safeParseAsync.call(schema, value, { abortEarly: true } as object);
  return result.success ? { value: result.data } : { issues: result.error.issues };
}

/** Renders a Zod 4 schema as TypeScript, including the types that JSON Schema cannot express. */
export async function zodShape(
  root: $ZodType,
  side: "input" | "output",
  render: (jsonSchema: unknown) => TypeShape,
): Promise<TypeShape> {
  const converterOf = (schema: $ZodType) => (schema["~standard"] as Partial<StandardJSONSchemaV1.Props>).jsonSchema;
  // The schemas of zod/mini carry no converter.
  const core = converterOf(root) ? undefined : await loadZodCore();

  function nameOf({ _zod: { def, bag } }: $ZodTypes, depth: number): string | undefined {
    const inner = (schema: $ZodType) => (depth < MAX_NESTING ? shapeOf(schema, depth + 1).type : "unknown");
    if (def.type === "map") return `Map<${inner(def.keyType)}, ${inner(def.valueType)}>`;
    if (def.type === "set") return `Set<${inner(def.valueType)}>`;
    return def.type === "custom" ? (bag as { Class?: { name: string } }).Class?.name : NON_JSON_TYPES[def.type];
  }

  function shapeOf(schema: $ZodType, depth: number): TypeShape {
    const libraryOptions = {
      unrepresentable: "any" as const,
      override({ zodSchema, jsonSchema }: { zodSchema: $ZodTypes; jsonSchema: Record<string, unknown> }) {
        jsonSchema[TYPE_KEYWORD] ??= nameOf(zodSchema, depth);
      },
    };
    return render(
      converterOf(schema)?.[side]({ target: "draft-2020-12", libraryOptions }) ??
        core?.toJSONSchema(schema, { ...libraryOptions, io: side }),
    );
  }

  const { type, requiresNothing } = shapeOf(root, 0);
  // JSON Schema cannot say that the whole value is optional.
  return { type, requiresNothing: requiresNothing || /^(optional|default|prefault|catch)$/.test(root._zod.def.type) };
}
