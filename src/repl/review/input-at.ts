// What a check can tell of the caller's inputs without running any of their code.
import { types } from "node:util";
import type { AnyNode } from "acorn";
import type { ReviewContext } from "../../core/repl.js";
import { ownValue } from "../../values/inspect-short.js";
import { isObject } from "../../values/kinds.js";
import { dataOf } from "../../values/readonly-view.js";

export type Inputs = ReviewContext["inputs"];

/** The input, or the field of one, that an expression such as `shop.orders` names. */
export function inputAt(node: AnyNode, inputs: Inputs): unknown {
  if (node.type === "Identifier") return dataOf(inputs.get(node.name));
  if (node.type !== "MemberExpression" || node.computed || node.property.type !== "Identifier") return undefined;
  const holder = inputAt(node.object, inputs);
  return isObject(holder) && !types.isProxy(holder) ? dataOf(ownValue(holder, node.property.name)) : undefined;
}
