import { inspectShort, ownValue } from "../inspect-short.js";
import { isIdentifier, isObject } from "../kinds.js";
import { clip, cutMiddle } from "../text.js";

/** A step into a value: a key, an index, or text that stands as it is, such as `.get("a")`. */
export type PathStep = string | number | { readonly text: string };

export interface Mismatch {
  readonly path: readonly PathStep[];
  readonly message: string;
}

/** How many mismatches a problem lists. */
export const MAX_LISTED_MISMATCHES = 5;

/** Ends a check early, with the problem as its message. */
export class SchemaMismatch extends Error {}

export const oneLine = (text: string, limit: number): string =>
  clip(text.slice(0, limit * 10).replace(/\s+/g, " "), limit);

export const foundText = (value: unknown): string => `found ${clip(inspectShort(value, 80), 120)}`;

export const expectedText = (type: string, value: unknown): string =>
  `expected ${oneLine(type, 160)}, ${foundText(value)}`;

export const missingText = (type: string): string => `expected ${oneLine(type, 160)}, but it is missing`;

export const valueAt = (root: unknown, path: readonly PropertyKey[]): unknown =>
  path.reduce((holder, key) => (isObject(holder) ? ownValue(holder, key) : undefined), root);

function stepText(step: PathStep): string {
  if (typeof step === "object") return step.text;
  if (typeof step === "number") return `[${step}]`;
  const key = clip(step, 40);
  return isIdentifier(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

function mismatchText({ path, message }: Mismatch): string {
  const location = cutMiddle(path.map(stepText).join("").replace(/^\./, ""), 120, () => "…").replace("\n[…]\n", "…");
  return `${location && `at ${location}: `}${oneLine(message, 320)}`;
}

export function describeMismatches(mismatches: readonly Mismatch[]): string {
  const lines = new Set(mismatches.slice(0, MAX_LISTED_MISMATCHES).map(mismatchText));
  return [...lines, ...(mismatches.length > MAX_LISTED_MISMATCHES ? ["and more"] : [])].join("; ");
}
