import { className, isIdentifier, isPlainObject } from "../../values/kinds.js";

/**
 * Names the first part of a value that JSON would drop or change, as in `args[0].rate is NaN, which JSON cannot hold`.
 * `isCall` allows two things in the argument of a call: an undefined field, which counts as left out, and an object with
 * `toJSON`, such as a date, since the parameter's hint turns the text back into one.
 */
export function jsonProblem(root: unknown, rootPath: string, { isCall = false } = {}): string | undefined {
  const holders = new Set<unknown>();

  function visit(value: unknown, path: string): string | undefined {
    if (isCall && typeof Object(value).toJSON === "function") value = Object(value).toJSON() ?? Number.NaN;
    if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return;
    if (!Array.isArray(value) && !isPlainObject(value)) return `${path} is ${kindOf(value)}, which JSON cannot hold`;
    if (holders.has(value)) return `${path} contains itself, which JSON cannot hold`;
    holders.add(value);
    for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      if (isCall && member === undefined && typeof key === "string") continue;
      const step = typeof key === "string" && isIdentifier(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
      const problem = visit(member, path + step);
      if (problem) return problem;
    }
    holders.delete(value);
    return undefined;
  }
  return visit(root, rootPath);
}

function kindOf(value: unknown): string {
  if (value === undefined || typeof value === "number") return String(value);
  return typeof value === "object" ? `an instance of ${className(value as object)}` : `a ${typeof value}`;
}
