import { ownValue } from "../../values/inspect-short.js";
import { isObject } from "../../values/kinds.js";
import { holdsAny, isContainer, membersOf } from "../../values/plain-data.js";
import { markHolder, viewOf } from "../../values/readonly-view.js";
import { define } from "../channel/wire.js";
import type { Membrane } from "./membrane.js";

/**
 * Marks the read-only data in the arguments of an agent's `invoke`, so that the child's prompt can name it. Rows in a
 * list of the agent's get no views, because the list may come back to the user. The policy protects them either way.
 */
export function markReadonlyInputs({ exports, policy }: Membrane, args: unknown[]): unknown[] {
  if (policy.readonlyData?.isEmpty !== false) return args;
  const isGiven = (object: object) => exports.has(object);
  const isReadonly = (value: unknown) =>
    isObject(value) && isGiven(value) && policy.isReadonly(value, exports.originOfValue(value));
  const isAgents = (value: unknown): value is object => isContainer(value) && !isGiven(value);

  const [inputs, options] = args;
  for (const variables of [inputs, isAgents(options) && ownValue(options, "scope")].filter(isAgents)) {
    for (const [name, value] of membersOf(variables)) {
      if (isReadonly(value)) define(variables, name, viewOf(value));
      else if (isAgents(value) && holdsAny(value, isReadonly, isGiven)) markHolder(value);
    }
  }
  return isReadonly(inputs) ? [viewOf(inputs), ...args.slice(1)] : args;
}
