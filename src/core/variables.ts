import { UsageError } from "../values/errors.js";
import { isIdentifier, isPlainObject } from "../values/kinds.js";
import { Prompt } from "../values/prompt.js";
import type { Repl } from "./repl.js";

const RUNTIME_NAMES = ["invoke", "__history__", "__proto__"];

/** The named values of a call of `invoke`. A lone prompt is the task. */
export function namedInputs(inputs: unknown): object {
  if (inputs instanceof Prompt) return { task: inputs };
  if (isPlainObject(inputs)) return inputs;
  throw new UsageError('invoke takes an object of named inputs, as in invoke({ task: "Count the rows", rows }).');
}

export function checkNames(repl: Repl, names: readonly string[]): void {
  for (const name of names) {
    if (!isIdentifier(name)) {
      const rule = "use letters, digits and underscores, and do not start with a digit";
      throw new UsageError(`${JSON.stringify(name)} cannot name a variable: ${rule}.`);
    }
    if (RUNTIME_NAMES.includes(name) || repl.reserved.has(name)) {
      throw new UsageError(`"${name}" cannot name a variable, because the REPL uses that word; choose another name.`);
    }
  }
}

export function checkVariables(repl: Repl, inputs: object, scope: object): void {
  checkNames(repl, [...Object.keys(inputs), ...Object.keys(scope)]);
  const clashes = Object.keys(inputs).filter((name) => Object.hasOwn(scope, name));
  if (clashes.length > 0) {
    const names = clashes.map((name) => `"${name}"`).join(", ");
    throw new UsageError(`${names} cannot be both an input and in scope; leave it out of the inputs, or rename it.`);
  }
}
