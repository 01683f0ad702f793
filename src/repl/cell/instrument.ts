import type { AnyNode, Function as FunctionNode, Node, Program } from "acorn";
import { full, fullAncestor } from "acorn-walk";
import type MagicString from "magic-string";
import { type CellSource, originMark } from "../../values/agent-code.js";
import { isFunction, isInsideFunction, replaceKeepingLines } from "./declarations.js";

/** Matches the text between an arrow function's last parameter and its `=>`, skipping any `=>` in a comment. */
const BEFORE_THE_ARROW = /^(?:\/\*[\s\S]*?\*\/|\/\/.*|[^=])*/;

/** Inner nodes must be wrapped first, which is the order in which the walker visits them. */
export function wrapNode(code: MagicString, node: Node, before: string, after: string): void {
  code.prependRight(node.start, ` ${before}`).appendLeft(node.end, after);
}

/** Makes a loop evaluate `expression`, which must be falsy, before each iteration. Ignores other nodes. */
export function beforeEachIteration(code: MagicString, node: AnyNode, expression: string): void {
  if (!/^(For|ForIn|ForOf|While|DoWhile)Statement$/.test(node.type)) return;
  code.prependRight((node as { body: Node }).body.start, ` if (${expression}); else `);
}

function functionPositions(program: Program): Map<Node, { line: number; nth: number }> {
  const functions: Node[] = [];
  full(program, (node) => void (isFunction(node) && functions.push(node)));
  const counts = new Map<number, number>();
  const positions = functions
    .sort((a, b) => a.start - b.start)
    .map((node) => {
      const line = node.loc?.start.line ?? 0;
      const nth = counts.get(line) ?? 0;
      counts.set(line, nth + 1);
      return [node, { line, nth }] as const;
    });
  return new Map(positions);
}

export interface InstrumentOptions {
  /** Visits each node after its children, and before the standard rewrites are applied to it. */
  visit?(code: MagicString, node: AnyNode, ancestors: readonly Node[]): void;
  /** Statements to put before and after the body of a function. */
  aroundBody?(node: FunctionNode): readonly [before: string, after: string];
  /** An expression and a comma, to put before the body of an arrow function that has no block. */
  readonly beforeExpressionBody?: string;
}

/** Inserts the `$jaz` calls that let a REPL track a running cell. `CellRuntime` describes each one. */
export function instrument(program: Program, code: MagicString, source: CellSource, options: InstrumentOptions): void {
  let positions: ReturnType<typeof functionPositions> | undefined;
  const needsTaskVariable = new Set<Node>();

  /** Restores the task in a block entered without the `$jaz.back` that follows an await, such as a `catch`. */
  function resumeTaskIn(block: Node | null | undefined, ancestors: readonly Node[]): void {
    const owner = ancestors.findLast((node) => isFunction(node) || node.type === "StaticBlock") as FunctionNode;
    if (block?.type !== "BlockStatement" || (owner && (!owner.async || owner.generator))) return;
    code.prependLeft(block.start + 1, "$jaz.back($task);");
    if (owner) needsTaskVariable.add(owner);
  }

  function markFunction(node: FunctionNode): void {
    positions ??= functionPositions(program);
    const mark = originMark({ source, line: 0, nth: 0, ...positions.get(node) });
    const [before = "", after = ""] = options.aroundBody?.(node) ?? [];
    const { body } = node;
    if (body.type === "BlockStatement") {
      code.appendLeft(body.start + 1, before + (needsTaskVariable.has(node) ? "const $task = $jaz.here();" : ""));
      code.prependRight(node.end - 1, after + mark);
    } else if (before) {
      const from = node.params.at(-1)?.end ?? node.start;
      const arrow = from + (BEFORE_THE_ARROW.exec(code.original.slice(from, body.start))?.[0].length ?? 0);
      code.appendLeft(arrow + 2, `{ ${before} return (`).appendLeft(node.end, `); ${after}${mark}}`);
    } else {
      // The body's own parentheses, if it has any, are outside its node.
      code.prependRight(body.start, `(${options.beforeExpressionBody ?? ""}`).appendLeft(node.end, `${mark})`);
    }
  }

  fullAncestor(program, (node, _, ancestors) => {
    options.visit?.(code, node, ancestors);
    if (isFunction(node)) markFunction(node as FunctionNode);
    else if (node.type === "AwaitExpression") wrapNode(code, node, "$jaz.back($jaz.here(), ", ")");
    else if (node.type === "ImportExpression")
      replaceKeepingLines(code, node.start, node.start + "import".length, "$jaz.load");
    else if (node.type === "ForOfStatement" && node.await) resumeTaskIn(node.body, ancestors);
    else if (node.type === "TryStatement") {
      resumeTaskIn(node.handler?.body, ancestors);
      resumeTaskIn(node.finalizer, ancestors);
    } else if (node.type === "ThrowStatement" && node.argument.type === "NewExpression") {
      if (!isInsideFunction(ancestors)) wrapNode(code, node.argument, "$jaz.final(", ")");
    } else if (node.type === "AssignmentExpression" && node.left.type === "MemberExpression") {
      if (ancestors.at(-2)?.type !== "ExpressionStatement") wrapNode(code, node, "$jaz.stored($jaz.stored(), ", ")");
    }
  });
}
