import { types } from "node:util";
import { inspectShort } from "../inspect-short.js";
import type { CompiledSchema } from "./contract.js";
import { expected, MAX_LISTED, type Mismatch, missing, type PathStep, SchemaMismatch, schemaFrom } from "./mismatch.js";

export interface TypeField {
  readonly key: string;
  readonly type: RuntimeType;
  readonly optional: boolean;
}

/** A TypeScript type that can be checked at run time. It is never recursive, so checking a cyclic value ends. */
export type RuntimeType = { readonly text: string } & (
  | { kind: "unknown" }
  | { kind: "literal"; value: unknown }
  | { kind: "test"; test(value: unknown): boolean }
  | { kind: "union"; members: readonly RuntimeType[] }
  | { kind: "intersection"; members: readonly RuntimeType[] }
  | { kind: "array"; head: readonly RuntimeType[]; required: number; rest?: RuntimeType; tail: readonly RuntimeType[] }
  | { kind: "object"; fields: readonly TypeField[]; index?: { numeric: boolean; type: RuntimeType } }
  | { kind: "set"; item: RuntimeType }
  | { kind: "map"; key: RuntimeType; item: RuntimeType }
);

type TypeOfKind<Kind> = Extract<RuntimeType, { kind: Kind }>;

/** Bounds a check: a small value can refer to one array many times, or have a length of billions. */
const MAX_STEPS = 30_000_000;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === "[object Object]";

const has = (object: object, key: string) => (key in Object.prototype ? Object.hasOwn(object, key) : key in object);

/** Whether a value is the right sort of container, whatever it holds. */
function isSameContainer(type: RuntimeType, value: unknown): boolean {
  if (type.kind === "array") return Array.isArray(value);
  if (type.kind === "set") return types.isSet(value);
  if (type.kind === "map") return types.isMap(value);
  if (type.kind === "intersection") return type.members.some((member) => isSameContainer(member, value));
  if (type.kind !== "object" || typeof value !== "object" || value === null || Array.isArray(value)) return false;
  // A Map or a Date would pass any type that requires no field.
  return isRecord(value) || (!type.index && type.fields.some(({ optional }) => !optional));
}

function mismatchesOf(root: RuntimeType, rootValue: unknown): Mismatch[] | undefined {
  const mismatches: Mismatch[] = [];
  const path: (PathStep | (() => PathStep))[] = [];
  let steps = 0;
  /** True while a union's members are being tried, when a mismatch is not recorded. */
  let probing = false;

  function countSteps(count: number): void {
    steps += count;
    if (steps > MAX_STEPS) throw new SchemaMismatch("it is too large to check against this type; make it smaller");
  }

  function fail(message: () => string, ...last: PathStep[]): false {
    if (probing) return false;
    const resolved = path.map((step) => (typeof step === "function" ? step() : step));
    mismatches.push({ path: [...resolved, ...last], message: message() });
    return false;
  }

  function all<T>(items: Iterable<T>, passes: (item: T) => boolean): boolean {
    let passed = true;
    for (const item of items) {
      countSteps(1);
      passed = passes(item) && passed;
      if (!passed && (probing || mismatches.length > MAX_LISTED)) break;
    }
    return passed;
  }

  function fitsAt(step: PathStep | (() => PathStep), type: RuntimeType, value: unknown): boolean {
    path.push(step);
    const passed = fits(type, value);
    path.pop();
    return passed;
  }

  function probe(type: RuntimeType, value: unknown): boolean {
    const before = probing;
    countSteps(1);
    probing = true;
    const passed = fits(type, value);
    probing = before;
    return passed;
  }

  function fitsUnion(type: TypeOfKind<"union">, value: unknown): boolean {
    if (type.members.some((member) => probe(member, value))) return true;
    if (probing) return false;
    // If the value resembles only one member, that member's mismatches are more useful than the whole union's.
    const tagAgrees = ({ key, type: tag }: TypeField) => tag.kind !== "literal" || probe(tag, Object(value)[key]);
    const similar = type.members.filter((member) => isSameContainer(member, value));
    const [intended, ...others] =
      similar.length > 1 ? similar.filter((one) => one.kind !== "object" || one.fields.every(tagAgrees)) : similar;
    return intended && others.length === 0 ? fits(intended, value) : fail(() => expected(type.text, value));
  }

  function fitsArray({ text, head, required, rest, tail }: TypeOfKind<"array">, array: unknown[]): boolean {
    const { length } = array;
    if (length < required || (!rest && length > head.length)) {
      return fail(() => `${expected(text, array)}, of length ${length}`);
    }
    if (rest?.kind === "unknown" && head.length + tail.length === 0) return true;
    return all(Array.prototype.keys.call(array), (at) => {
      const fromTail = at - length + tail.length;
      const type = fromTail >= 0 ? tail[fromTail] : at < head.length ? head[at] : rest;
      return fitsAt(at, type as RuntimeType, array[at]);
    });
  }

  function fitsObject({ fields, index }: TypeOfKind<"object">, object: Record<string, unknown>): boolean {
    const fieldsFit = all(fields, ({ key, type, optional }) => {
      if (!has(object, key)) return optional || fail(() => missing(type.text), key);
      const fieldValue = object[key];
      return (optional && fieldValue === undefined) || fitsAt(key, type, fieldValue);
    });
    if (!index || (!fieldsFit && probing)) return fieldsFit;
    const keys = Object.keys(object);
    // Listing the keys of a large object costs far more than a comparison each.
    countSteps(keys.length * 10);
    const named = new Set(fields.map(({ key }) => key));
    const entryFits = (key: string) => {
      if (index.numeric && String(Number(key)) !== key) return fail(() => "expected a number as the key", key);
      return fitsAt(key, index.type, object[key]);
    };
    return all(keys, (key) => named.has(key) || entryFits(key)) && fieldsFit;
  }

  function fits(type: RuntimeType, value: unknown): boolean {
    if (type.kind === "unknown") return true;
    if (type.kind === "literal") return value === type.value || fail(() => expected(type.text, value));
    if (type.kind === "test") return type.test(value) || fail(() => expected(type.text, value));
    if (type.kind === "union") return fitsUnion(type, value);
    if (type.kind === "intersection") return all(type.members, (member) => fits(member, value));
    if (!isSameContainer(type, value)) return fail(() => expected(type.text, value));
    if (type.kind === "array") return fitsArray(type, value as unknown[]);
    if (type.kind === "set")
      return all(value as Set<unknown>, (item) => fitsAt({ text: ".values()" }, type.item, item));
    if (type.kind === "object") return fitsObject(type, value as Record<string, unknown>);
    return all(
      value as Map<unknown, unknown>,
      ([key, item]) =>
        fitsAt({ text: ".keys()" }, type.key, key) &&
        fitsAt(() => ({ text: `.get(${inspectShort(key, 40)})` }), type.item, item),
    );
  }

  fits(root, rootValue);
  return mismatches.length > 0 ? mismatches : undefined;
}

export const compileType = (type: RuntimeType): CompiledSchema => ({
  ...schemaFrom(type.text, (value) => mismatchesOf(type, value)),
  // It is found on demand, since a class can have its own `instanceof` test.
  get requiresNothing() {
    return [undefined, {}].some((value) => !mismatchesOf(type, value));
  },
});
