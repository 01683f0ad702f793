import { describeLike } from "../../values/describe.js";
import { messageOf, UsageError } from "../../values/errors.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import { faultInData } from "../../values/readonly.js";
import { dataOf, viewOf } from "../../values/readonly-view.js";
import type { CompiledSchema } from "../../values/schema.js";
import type { NamedData } from "../data/scope-state.js";

/** Read-only views of the inputs. Where a schema has copied an input, the view gets the original's description. */
export function readonlyInputs(data: NamedData, originals: NamedData): NamedData {
  const entries = Object.entries(data).map(([name, value]) => {
    const [view, original] = [viewOf(value), dataOf(originals[name])];
    const isCopy = isObject(view) && isObject(original) && original !== dataOf(value);
    return [name, isCopy ? describeLike(view, original) : view];
  });
  return Object.freeze(Object.fromEntries(entries));
}

/** The inputs of a call, as its schema gives them. */
export async function checkInputs(
  name: string,
  schema: CompiledSchema | undefined,
  given: unknown,
): Promise<NamedData> {
  // A refinement may throw on a value that it did not expect.
  const verdict = schema
    ? await schema.check(given).catch((error) => ({ problem: messageOf(error) }))
    : { value: given };
  if ("problem" in verdict) throw new UsageError(`The inputs of ${name} are wrong: ${verdict.problem}`);
  const inputs = dataOf(verdict.value);
  if (!isPlainObject(inputs) || Object.hasOwn(inputs, "task")) {
    throw new UsageError(`${name} takes an object of named inputs, such as { invoice }, with none named "task".`);
  }
  const fault = faultInData(inputs);
  if (fault) throw new UsageError(`The inputs of ${name} must be plain data, but inputs${fault}. Put that in scope.`);
  return inputs;
}
