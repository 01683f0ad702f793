import type { StandardSchemaV1 } from "@standard-schema/spec";
import { UsageError } from "./errors.js";
import { inspectShort } from "./inspect-short.js";
import { isObject, isPlainObject } from "./kinds.js";
import { lazyImport } from "./lazy-import.js";
import { constructorType } from "./schema/constructors.js";
import type { CompiledSchema, SchemaOptions } from "./schema/contract.js";
import { compileType } from "./schema/type-match.js";

export type { CompiledSchema, SchemaOptions } from "./schema/contract.js";

type JsonSchema = { readonly [keyword: string]: unknown };
type Constructor = (abstract new (...args: never) => unknown) | BigIntConstructor | SymbolConstructor;

/** A Standard Schema, a JSON Schema, a constructor, or a TypeScript type in a string. */
export type Schema = StandardSchemaV1 | JsonSchema | Constructor | string;

/** The built-ins whose instance type is a wrapper or holds `any`, each with the type that is checked instead. */
type BuiltIn =
  | [NumberConstructor, number]
  | [StringConstructor, string]
  | [BooleanConstructor, boolean]
  | [BigIntConstructor, bigint]
  | [SymbolConstructor, symbol]
  | [ArrayConstructor, unknown[]]
  | [ObjectConstructor, Record<string, unknown>]
  | [MapConstructor, Map<unknown, unknown>]
  | [SetConstructor, Set<unknown>];

type Lookup<S, Row = BuiltIn> = Row extends [infer Maker, infer Value]
  ? [S, Maker] extends [Maker, S]
    ? Value
    : never
  : never;

/** The static type of the values that pass a schema. */
export type Infer<S> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : [Lookup<S>] extends [never]
    ? S extends abstract new (
        ...args: never
      ) => infer Instance
      ? Instance
      : unknown
    : Lookup<S>;

const loadTypeString = lazyImport(() => import("./schema/type-string.js"));
const loadStandard = lazyImport(() => import("./schema/standard.js"));
const loadJsonSchema = lazyImport(() => import("./schema/json-schema.js"));

/** The entry point for every kind of `Schema`. Each kind loads its libraries on first use. */
export async function compileSchema(schema: unknown, options: SchemaOptions): Promise<CompiledSchema> {
  if (typeof schema === "string") return compileType((await loadTypeString()).parseRuntimeType(schema, options));
  // This comes before constructors, since some libraries' schemas are functions.
  if (isObject(schema) && "~standard" in schema) {
    return (await loadStandard()).compileStandardSchema(schema as StandardSchemaV1, options);
  }
  if (typeof schema === "function") return compileType(constructorType(schema, options));
  if (isPlainObject(schema)) return (await loadJsonSchema()).compileJsonSchema(schema, options);
  const kinds = "a TypeScript type in a string, a constructor, a JSON Schema or a Standard Schema";
  throw new UsageError(`${options.name} must be ${kinds}, not ${inspectShort(schema, 60)}.`);
}
