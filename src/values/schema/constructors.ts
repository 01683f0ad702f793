import { types } from "node:util";
import { functionText } from "../agent-code.js";
import { UsageError } from "../errors.js";
import { isObject } from "../kinds.js";
import type { SchemaOptions } from "./contract.js";
import { oneLine } from "./mismatch.js";
import { isRecord, type RuntimeType } from "./type-match.js";

export function predicateType(text: string, test: (value: unknown) => boolean): RuntimeType {
  return { kind: "test", text, test };
}

const BINARY = [
  "ArrayBuffer",
  "Int8Array",
  "Uint8Array",
  "Uint8ClampedArray",
  "Int16Array",
  "Uint16Array",
  "Int32Array",
  "Uint32Array",
  "Float32Array",
  "Float64Array",
  "BigInt64Array",
  "BigUint64Array",
] as const;

/** The type that each built-in constructor means as a schema, by the constructor's name. */
export const BUILT_IN_TYPES: ReadonlyMap<string, RuntimeType> = new Map([
  ["Number", predicateType("number", (value) => typeof value === "number" && !Number.isNaN(value))],
  ["String", predicateType("string", (value) => typeof value === "string")],
  ["Boolean", predicateType("boolean", (value) => typeof value === "boolean")],
  ["BigInt", predicateType("bigint", (value) => typeof value === "bigint")],
  ["Symbol", predicateType("symbol", (value) => typeof value === "symbol")],
  ["Function", predicateType("Function", (value) => typeof value === "function")],
  ["Array", predicateType("unknown[]", Array.isArray)],
  ["Object", predicateType("Record<string, unknown>", isRecord)],
  ["Date", predicateType("Date", (value) => types.isDate(value) && !Number.isNaN(value.getTime()))],
  ["Map", predicateType("Map<unknown, unknown>", types.isMap)],
  ["Set", predicateType("Set<unknown>", types.isSet)],
  ["RegExp", predicateType("RegExp", types.isRegExp)],
  ["Error", predicateType("Error", (value) => value instanceof Error || types.isNativeError(value))],
  ...BINARY.map((name): [string, RuntimeType] => [name, predicateType(name, types[`is${name}`])]),
]);

export function constructorType(ctor: object, { name }: SchemaOptions): RuntimeType {
  const text = functionText(ctor);
  // Built-ins are recognised by their source text, because agent code's `Number` is not the host's.
  const builtIn = BUILT_IN_TYPES.get(/^function (\w+)\(\) \{\s*\[native code\]\s*\}$/.exec(text)?.[1] ?? "");
  if (builtIn) return builtIn;
  const { prototype, name: className } = ctor as { prototype?: unknown; name?: unknown };
  if (!isObject(prototype)) {
    throw new UsageError(`${name} is a function but not a class; give a class, or a type such as "number[]".`);
  }
  const shown = typeof className === "string" && className !== "" ? oneLine(className, 80) : "(an unnamed class)";
  return predicateType(shown, (value) => value instanceof (ctor as new () => unknown));
}
