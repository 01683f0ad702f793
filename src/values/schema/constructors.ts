import { types } from "node:util";
import { functionText } from "../agent-code.js";
import { UsageError } from "../errors.js";
import { isObject } from "../kinds.js";
import type { SchemaOptions } from "./contract.js";
import { isRecord, type Type } from "./match.js";
import { oneLine } from "./problem.js";

export const tested = (text: string, test: (value: unknown) => boolean): Type => ({ kind: "test", text, test });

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

/** What each built-in constructor stands for, by name. */
export const BUILT_INS: ReadonlyMap<string, Type> = new Map([
  ["Number", tested("number", (value) => typeof value === "number" && !Number.isNaN(value))],
  ["String", tested("string", (value) => typeof value === "string")],
  ["Boolean", tested("boolean", (value) => typeof value === "boolean")],
  ["BigInt", tested("bigint", (value) => typeof value === "bigint")],
  ["Symbol", tested("symbol", (value) => typeof value === "symbol")],
  ["Function", tested("Function", (value) => typeof value === "function")],
  ["Array", tested("unknown[]", Array.isArray)],
  ["Object", tested("Record<string, unknown>", isRecord)],
  ["Date", tested("Date", (value) => types.isDate(value) && !Number.isNaN(value.getTime()))],
  ["Map", tested("Map<unknown, unknown>", types.isMap)],
  ["Set", tested("Set<unknown>", types.isSet)],
  ["RegExp", tested("RegExp", types.isRegExp)],
  ["Error", tested("Error", (value) => value instanceof Error || types.isNativeError(value))],
  ...BINARY.map((name): [string, Type] => [name, tested(name, types[`is${name}`])]),
]);

export function constructorType(maker: object, { name }: SchemaOptions): Type {
  const text = functionText(maker);
  // Known by its text, because the `Number` of agent code is not the host's.
  const builtIn = BUILT_INS.get(/^function (\w+)\(\) \{\s*\[native code\]\s*\}$/.exec(text)?.[1] ?? "");
  if (builtIn) return builtIn;
  const { prototype, name: className } = maker as { prototype?: unknown; name?: unknown };
  if (!isObject(prototype)) {
    throw new UsageError(`${name} is a function but not a class; give a class, or a type such as "number[]".`);
  }
  const shown = typeof className === "string" && className !== "" ? oneLine(className, 80) : "(an unnamed class)";
  return tested(shown, (value) => value instanceof (maker as new () => unknown));
}
