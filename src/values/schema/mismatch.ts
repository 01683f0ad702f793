// Every kind of schema reports failures as a list of `Mismatch`es. This file words them for the model.

import { accessorText, inspectShort, ownValue } from "../inspect-short.js";
import { isObject } from "../kinds.js";
import { clip, cutMiddle, formatCount } from "../text.js";
import type { CompiledSchema } from "./contract.js";

/** A key, an index, or text that is shown verbatim, such as `.get("a")`. */
export type PathStep = string | number | { readonly text: string };

export interface Mismatch {
  readonly path: readonly PathStep[];
  readonly message: string;
}

/** How many mismatches a problem lists. */
export const MAX_LISTED = 5;

/** Ends a check early. Its message becomes the whole problem. */
export class SchemaMismatch extends Error {}

export const oneLine = (text: string, limit: number): string =>
  clip(text.slice(0, limit * 10).replace(/\s+/g, " "), limit);

export const found = (value: unknown) => `found ${clip(inspectShort(value, 80), 120)}`;
export const expected = (type: string, value: unknown) => `expected ${oneLine(type, 160)}, ${found(value)}`;
export const missing = (type: string) => `expected ${oneLine(type, 160)}, but it is missing`;
export const tooDeep = (depth: number) => `it is nested more than ${depth} deep`;
export const tooManyValues = (count: number) => `it holds over ${formatCount(count)} values`;

/** A library's message, with the expected type if it left that out, as zod/mini does without a locale. */
export function issueText(issue: { readonly message: string; readonly expected?: unknown }): string {
  const message = oneLine(String(issue.message), 200);
  const omitsType = typeof issue.expected === "string" && !/expected/i.test(message);
  return omitsType ? `${message}: expected ${issue.expected}` : message;
}

export const valueAt = (root: unknown, path: readonly PropertyKey[]): unknown =>
  path.reduce((holder, key) => (isObject(holder) ? ownValue(holder, key) : undefined), root);

export const stepOf = (key: PropertyKey): PathStep => (typeof key === "number" ? key : String(key));

const stepText = (step: PathStep) =>
  typeof step === "object" ? step.text : accessorText(typeof step === "string" ? clip(step, 40) : step);

export function mismatchText({ path, message }: Mismatch): string {
  const location = cutMiddle(path.map(stepText).join("").replace(/^\./, ""), 120, () => "…").replace("\n[…]\n", "…");
  return `${location && `at ${location}: `}${oneLine(message, 320)}`;
}

export function describeMismatches(mismatches: readonly Mismatch[]): string {
  const lines = new Set(mismatches.slice(0, MAX_LISTED).map(mismatchText));
  return [...lines, ...(mismatches.length > MAX_LISTED ? ["and more"] : [])].join("; ");
}

/** A schema that passes values on unchanged. `findMismatches` returns undefined for a valid value. */
export function schemaFrom(type: string, findMismatches: (value: unknown) => Mismatch[] | undefined): CompiledSchema {
  return {
    type,
    async check(value) {
      try {
        const mismatches = findMismatches(value);
        return mismatches ? { problem: describeMismatches(mismatches) } : { value };
      } catch (error) {
        if (error instanceof SchemaMismatch) return { problem: error.message };
        throw error;
      }
    },
  };
}
