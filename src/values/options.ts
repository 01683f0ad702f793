import { UsageError } from "./errors.js";

/** `setTimeout` fires at once if its delay is longer than this. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Refuses a misspelt option, which would otherwise leave a limit silently unset. */
export function checkKeys(owner: string, options: unknown, known: readonly string[]): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new UsageError(`The options of ${owner} must be an object with any of: ${known.join(", ")}.`);
  }
  for (const key of Object.keys(options)) {
    if (!known.includes(key)) throw new UsageError(`${owner} has no option "${key}"; use ${known.join(", ")}.`);
  }
}

interface NumberRange {
  min?: number;
  max?: number;
  integer?: boolean;
}

/** Refuses a number outside its range, which includes both ends. An unset option passes. */
export function checkNumber(name: string, value: unknown, { min = 0, max = Infinity, integer }: NumberRange = {}) {
  if (value === undefined) return;
  if (typeof value === "number" && value >= min && value <= max && (!integer || value === Math.floor(value))) return;
  const range = max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`;
  const given = typeof value === "number" ? value : `a value of type ${typeof value}`;
  throw new UsageError(`${name} must be ${integer ? "a whole number" : "a number"} ${range}, not ${given}.`);
}
