import { inspectShort, ownValue } from "../inspect-short.js";
import { isIdentifier, isObject } from "../kinds.js";
import { clip, cutMiddle } from "../text.js";

/** A step into a value: a key, an index, or text that stands as it is, such as `.get("a")`. */
export type Step = string | number | { readonly text: string };

export interface Mismatch {
  readonly path: readonly Step[];
  readonly message: string;
}

/** How many mismatches a problem lists. */
export const SHOWN = 5;

/** Ends a check early, with the problem as its message. */
export class SchemaMismatch extends Error {}

export const oneLine = (text: string, limit: number): string =>
  clip(text.slice(0, limit * 10).replace(/\s+/g, " "), limit);

export const found = (value: unknown): string => `found ${clip(inspectShort(value, 80), 120)}`;

export const expected = (type: string, value: unknown): string => `expected ${oneLine(type, 160)}, ${found(value)}`;

export const missing = (type: string): string => `expected ${oneLine(type, 160)}, but it is missing`;

export const valueAt = (root: unknown, path: readonly PropertyKey[]): unknown =>
  path.reduce((holder, key) => (isObject(holder) ? ownValue(holder, key) : undefined), root);

function stepText(step: Step): string {
  if (typeof step === "object") return step.text;
  if (typeof step === "number") return `[${step}]`;
  const key = clip(step, 40);
  return isIdentifier(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

function line({ path, message }: Mismatch): string {
  const place = cutMiddle(path.map(stepText).join("").replace(/^\./, ""), 120, () => "…").replace("\n[…]\n", "…");
  return `${place && `at ${place}: `}${oneLine(message, 320)}`;
}

export function problemOf(mismatches: readonly Mismatch[]): string {
  const lines = new Set(mismatches.slice(0, SHOWN).map(line));
  return [...lines, ...(mismatches.length > SHOWN ? ["and more"] : [])].join("; ");
}
