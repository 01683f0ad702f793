import { isPlainObject } from "./kinds.js";
import { isOutOfDescriptors } from "./lazy-import.js";
import { oncePerKey } from "./once.js";
import { type CompiledSchema, compileSchema, type SchemaOptions } from "./schema.js";
import { blockComment, clip } from "./text.js";

const OPTIONS = { name: "The schema of a tool" };
const MAX_RAW_SCHEMA_CHARS = 2_000;
const types = new WeakMap<object, Promise<string>>();

/**
 * Compiles the JSON Schema of a third party's tool, which the user cannot fix. A malformed schema is shown verbatim,
 * and checking is left to the tool. `check` returns a copy, so that what was checked and approved is what runs.
 */
export async function compileForeignSchema(schema: object): Promise<CompiledSchema> {
  const compiled = await compileSchema(schema, { ...OPTIONS, openApi: true }).catch((error: unknown) => {
    if (isOutOfDescriptors(error)) throw error;
    return anyObject(schema);
  });
  return { ...compiled, check: async (value = {}) => compiled.check(JSON.parse(JSON.stringify(value) ?? "null")) };
}

const anyObject = (schema: object): CompiledSchema => ({
  type: `Record<string, unknown> ${blockComment(`JSON Schema: ${clip(JSON.stringify(schema), MAX_RAW_SCHEMA_CHARS)}`)}`,
  check: async (value) => (isPlainObject(value) ? { value } : { problem: "expected an object" }),
});

/** The TypeScript type of a schema that is only shown, or `unknown` if the schema is absent or does not compile. */
export async function foreignType(
  schema: object | undefined,
  compile: (schema: object, options: SchemaOptions) => Promise<CompiledSchema> = compileSchema,
): Promise<string> {
  if (!schema) return "unknown";
  return oncePerKey(types, schema, async () => (await compile(schema, OPTIONS)).type).catch(() => "unknown");
}
