// JavaScript has no named arguments, but the forms of other languages can run as something else.
import type { AnyNode, AssignmentExpression, Program } from "acorn";
import { simple } from "acorn-walk";
import { messageOf } from "../../values/errors.js";
import { isObject } from "../../values/kinds.js";
import { lazyImport } from "../../values/lazy-import.js";
import { isCollection } from "../../values/plain-data.js";
import { type SourceNode, walk } from "../../values/source/syntax.js";
import { clip } from "../../values/text.js";
import { ACORN_OPTIONS } from "../cell/parse.js";
import { type Inputs, inputAt } from "./input-at.js";

const loadParser = lazyImport(() => import("../../values/source/metered-parser.js"));

const countColons = (text: string) => text.split(":").length - 1;

const advice = (name: string) =>
  `JavaScript has no named arguments. Give the values in order, or write \`{ ${name}: … }\` if the function takes an ` +
  "object.";

/**
 * Why the code must not run, if it has `name: value` as an argument, as an array's item or in parentheses. Sucrase
 * takes the `: 100` of `pay(amount: 100)` for a type and removes it, which leaves the valid `pay(amount)`.
 */
export async function argumentWithColon(code: string, withoutTypes: string): Promise<string | undefined> {
  if (countColons(code) === countColons(withoutTypes)) return undefined;
  const { MeteredParser } = await loadParser();
  let found: SourceNode | undefined;
  try {
    walk(MeteredParser.parse(code, ACORN_OPTIONS) as SourceNode, (node) => {
      if (node.type === "TSTypeCastExpression") found ??= node.expression;
    });
  } catch (error) {
    const reason = clip(messageOf(error), 160);
    return `Nothing was run: the code could not be read as TypeScript: ${reason}. Write it again without types.`;
  }
  if (!found) return undefined;
  const name = clip(code.slice(found.start, found.end), 60);
  return `Nothing was run: \`${name}:\` on line ${found.loc?.start.line} is outside an object, and ${advice(name)}`;
}

/** Leaves out collections, because `lists.set(key, list = [])` is a common idiom. */
function isCallersFunction(callee: AnyNode, inputs: Inputs): boolean {
  const input = inputAt(callee.type === "MemberExpression" ? callee.object : callee, inputs);
  return isObject(input) && !isCollection(input);
}

const isAssignment = (node: AnyNode): node is AssignmentExpression =>
  node.type === "AssignmentExpression" && node.operator === "=";

/**
 * Why the code must not run, if it calls an input, or a method of one, with `name = value`. `pay(to=who, amount=5)`
 * would assign two variables and pass their values in the order written.
 */
export function argumentWithEquals(program: Program, inputs: Inputs): string | undefined {
  let problem: string | undefined;
  simple(program, {
    CallExpression(call) {
      const { left, loc } = call.arguments.find(isAssignment) ?? {};
      if (left?.type !== "Identifier" || !isCallersFunction(call.callee, inputs)) return;
      const name = clip(left.name, 60);
      problem ??= `Nothing was run: \`${name}=\` on line ${loc?.start.line} would assign a variable, and ${advice(name)}`;
    },
  });
  return problem;
}
