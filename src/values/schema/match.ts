import { types } from "node:util";
import { inspectShort } from "../inspect-short.js";
import type { CompiledSchema } from "./contract.js";
import { expected, type Mismatch, missing, problemOf, SchemaMismatch, SHOWN, type Step } from "./problem.js";

export interface Field {
  readonly key: string;
  readonly type: Type;
  readonly optional: boolean;
}

/** A TypeScript type. None refers to itself, so a check goes no deeper than the type, even in a cyclic value. */
export type Type = { readonly text: string } & (
  | { kind: "unknown" }
  | { kind: "literal"; value: unknown }
  | { kind: "test"; test(value: unknown): boolean }
  | { kind: "union"; members: readonly Type[] }
  | { kind: "intersection"; members: readonly Type[] }
  | { kind: "array"; head: readonly Type[]; required: number; rest?: Type; tail: readonly Type[] }
  | { kind: "object"; fields: readonly Field[]; index?: { numeric: boolean; type: Type } }
  | { kind: "set"; item: Type }
  | { kind: "map"; key: Type; item: Type }
);

type Of<Kind> = Extract<Type, { kind: Kind }>;

/** A small value can hold one array many times over, or claim a length of billions. */
const MAX_STEPS = 30_000_000;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === "[object Object]";

const has = (object: object, key: string) => (key in Object.prototype ? Object.hasOwn(object, key) : key in object);

/** Whether a value is the right sort of container, whatever it holds. */
function resembles(type: Type, value: unknown): boolean {
  if (type.kind === "array") return Array.isArray(value);
  if (type.kind === "set") return types.isSet(value);
  if (type.kind === "map") return types.isMap(value);
  if (type.kind === "intersection") return type.members.some((member) => resembles(member, value));
  if (type.kind !== "object" || typeof value !== "object" || value === null || Array.isArray(value)) return false;
  // A Map or a Date would pass any type that requires no field.
  return isRecord(value) || (!type.index && type.fields.some(({ optional }) => !optional));
}

function mismatchesOf(root: Type, rootValue: unknown): Mismatch[] {
  const mismatches: Mismatch[] = [];
  const path: (Step | (() => Step))[] = [];
  let steps = 0;
  /** Inside a union, a mismatch only means that another member must fit. */
  let trying = false;

  function spend(count: number): void {
    steps += count;
    if (steps > MAX_STEPS) throw new SchemaMismatch("it is too large to check against this type; make it smaller");
  }

  function fail(message: () => string, ...last: Step[]): false {
    if (trying) return false;
    const place = path.map((step) => (typeof step === "function" ? step() : step));
    mismatches.push({ path: [...place, ...last], message: message() });
    return false;
  }

  function all<T>(items: Iterable<T>, passes: (item: T) => boolean): boolean {
    let passed = true;
    for (const item of items) {
      spend(1);
      passed = passes(item) && passed;
      if (!passed && (trying || mismatches.length > SHOWN)) break;
    }
    return passed;
  }

  function inside(step: Step | (() => Step), type: Type, value: unknown): boolean {
    path.push(step);
    const passed = fits(type, value);
    path.pop();
    return passed;
  }

  function quietly(type: Type, value: unknown): boolean {
    const before = trying;
    spend(1);
    trying = true;
    const passed = fits(type, value);
    trying = before;
    return passed;
  }

  function fitsUnion(type: Of<"union">, value: unknown): boolean {
    if (type.members.some((member) => quietly(member, value))) return true;
    if (trying) return false;
    // Where only one member can be meant, its own mismatches say more than the whole union.
    const tagAgrees = ({ key, type: tag }: Field) => tag.kind !== "literal" || quietly(tag, Object(value)[key]);
    const similar = type.members.filter((member) => resembles(member, value));
    const [meant, ...others] =
      similar.length > 1 ? similar.filter((one) => one.kind !== "object" || one.fields.every(tagAgrees)) : similar;
    return meant && others.length === 0 ? fits(meant, value) : fail(() => expected(type.text, value));
  }

  function fitsArray({ text, head, required, rest, tail }: Of<"array">, array: unknown[]): boolean {
    const { length } = array;
    if (length < required || (!rest && length > head.length)) {
      return fail(() => `${expected(text, array)}, of length ${length}`);
    }
    if (rest?.kind === "unknown" && head.length + tail.length === 0) return true;
    return all(Array.prototype.keys.call(array), (at) => {
      const fromTail = at - length + tail.length;
      const type = fromTail >= 0 ? tail[fromTail] : at < head.length ? head[at] : rest;
      return inside(at, type as Type, array[at]);
    });
  }

  function fitsObject({ fields, index }: Of<"object">, object: Record<string, unknown>): boolean {
    const fieldsFit = all(fields, ({ key, type, optional }) => {
      if (!has(object, key)) return optional || fail(() => missing(type.text), key);
      const held = object[key];
      return (optional && held === undefined) || inside(key, type, held);
    });
    if (!index || (!fieldsFit && trying)) return fieldsFit;
    const keys = Object.keys(object);
    // Listing the keys of a large object costs far more than a comparison each.
    spend(keys.length * 10);
    const named = new Set(fields.map(({ key }) => key));
    const entryFits = (key: string) => {
      if (index.numeric && String(Number(key)) !== key) return fail(() => "expected a number as the key", key);
      return inside(key, index.type, object[key]);
    };
    return all(keys, (key) => named.has(key) || entryFits(key)) && fieldsFit;
  }

  function fits(type: Type, value: unknown): boolean {
    if (type.kind === "unknown") return true;
    if (type.kind === "literal") return value === type.value || fail(() => expected(type.text, value));
    if (type.kind === "test") return type.test(value) || fail(() => expected(type.text, value));
    if (type.kind === "union") return fitsUnion(type, value);
    if (type.kind === "intersection") return all(type.members, (member) => fits(member, value));
    if (!resembles(type, value)) return fail(() => expected(type.text, value));
    if (type.kind === "array") return fitsArray(type, value as unknown[]);
    if (type.kind === "set")
      return all(value as Set<unknown>, (item) => inside({ text: ".values()" }, type.item, item));
    if (type.kind === "object") return fitsObject(type, value as Record<string, unknown>);
    return all(
      value as Map<unknown, unknown>,
      ([key, item]) =>
        inside({ text: ".keys()" }, type.key, key) &&
        inside(() => ({ text: `.get(${inspectShort(key, 40)})` }), type.item, item),
    );
  }

  fits(root, rootValue);
  return mismatches;
}

export function matching(type: Type): CompiledSchema {
  return {
    type: type.text,
    async check(value) {
      try {
        const mismatches = mismatchesOf(type, value);
        return mismatches.length === 0 ? { value } : { problem: problemOf(mismatches) };
      } catch (error) {
        if (error instanceof SchemaMismatch) return { problem: error.message };
        throw error;
      }
    },
  };
}
