import { isPlainObject } from "./kinds.js";
import { isOutOfDescriptors, lazyImport } from "./lazy-import.js";
import { oncePerKey } from "./once.js";
import { type CompiledSchema, compileSchema, type SchemaOptions } from "./schema.js";
import { clip } from "./text.js";

const loadOpenApi = lazyImport(() => import("./schema/openapi.js"));

const OPTIONS = { name: "The schema of a tool" };
const RAW_SCHEMA_CHARS = 2_000;
const types = new WeakMap<object, Promise<string>>();

/** For the input of a tool. A JSON Schema may have come from an OpenAPI 3.0 document, and still be in its dialect. */
export async function compileInputSchema(schema: unknown, options: SchemaOptions): Promise<CompiledSchema> {
  const shape = await compileSchema(schema, options);
  if (!isPlainObject(schema) || "~standard" in schema) return shape;
  const { allowingOpenApi } = await loadOpenApi();
  return allowingOpenApi(shape, schema, options);
}

/**
 * For the JSON Schema of a tool that the user did not write and cannot mend. If it is malformed, the model reads it as
 * it is, and checking is left to the tool. The argument is a copy, so that what was checked and approved is what runs.
 */
export async function compileForeignSchema(schema: object): Promise<CompiledSchema> {
  const { type, check } = await compileInputSchema(schema, OPTIONS).catch((error: unknown) => {
    if (isOutOfDescriptors(error)) throw error;
    return unchecked(schema);
  });
  return {
    type,
    async check(value = {}) {
      const copy: unknown = JSON.parse(JSON.stringify(value) ?? "null");
      return check(copy);
    },
  };
}

function unchecked(schema: object): CompiledSchema {
  const raw = clip(JSON.stringify(schema), RAW_SCHEMA_CHARS).replaceAll("*/", "*\\/");
  return {
    type: `Record<string, unknown> /* JSON Schema: ${raw} */`,
    check: async (value) => (isPlainObject(value) ? { value } : { problem: "expected an object" }),
  };
}

/** The TypeScript type of a schema, or `unknown` if there is none that can be shown. */
export async function foreignType(schema: object | undefined): Promise<string> {
  if (!schema) return "unknown";
  return oncePerKey(types, schema, async () => (await compileSchema(schema, OPTIONS)).type).catch(() => "unknown");
}
