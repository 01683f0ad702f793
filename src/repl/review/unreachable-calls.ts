// A model may put `return` before each of several calls. Only the first would be made, and the invoke would succeed.
import type { CallExpression, Node } from "acorn";
import { simple } from "acorn-walk";
import type { ReviewContext } from "../../core/repl.js";
import { isObject } from "../../values/kinds.js";
import type { ParsedCell } from "../cell/parse.js";
import { inputAt } from "./input-at.js";

/** The calls of the caller's functions, and of the methods of its objects other than arrays. */
function callsOfInputs(statements: readonly Node[], inputs: ReviewContext["inputs"]): CallExpression[] {
  const calls: CallExpression[] = [];
  for (const statement of statements) {
    simple(statement, {
      CallExpression(call) {
        const { callee } = call;
        const input = inputAt(callee.type === "MemberExpression" ? callee.object : callee, inputs);
        if (isObject(input) && !Array.isArray(input)) calls.push(call);
      },
    });
  }
  return calls;
}

/** Why the cell must not run, if a call of an input comes after a top-level `return` and repeats no earlier call. */
export function unreachableCall(
  { javaScript, program }: ParsedCell,
  inputs: ReviewContext["inputs"],
): string | undefined {
  const end = program.body.findIndex(({ type }) => type === "ReturnStatement") + 1;
  if (end === 0 || end === program.body.length) return undefined;
  const textOf = (node: Node) => javaScript.slice(node.start, node.end).replace(/\s/g, "");
  const reached = new Set(callsOfInputs(program.body.slice(0, end), inputs).map(textOf));
  // A function's declaration is hoisted, so the code above may use it.
  const after = program.body.slice(end).filter(({ type }) => type !== "FunctionDeclaration");
  const lost = callsOfInputs(after, inputs).find((call) => !reached.has(textOf(call)));
  return (
    lost &&
    `Nothing was run: the \`return\` on line ${program.body[end - 1]?.loc?.start.line} ends your code, so ` +
      `\`${textOf(lost.callee)}\` would not be called after it. Make all the calls first, and \`return\` once.`
  );
}
