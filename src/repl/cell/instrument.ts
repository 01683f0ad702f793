import type { AnyNode, CallExpression, Function as FunctionNode, Node, Program } from "acorn";
import { full, fullAncestor } from "acorn-walk";
import type MagicString from "magic-string";
import { type CellSource, type FunctionOrigin, originMark } from "../../values/agent-code.js";
import { assignedName, globalTargetFinder } from "./assignments.js";
import { isClass, isFunction, isInsideFunction, nameDefinition, replaceKeepingLines } from "./declarations.js";
import { LONG_CALL_NAMES } from "./long-calls.js";

/** Matches the text between an arrow function's last parameter and its `=>`, skipping any `=>` in a comment. */
const BEFORE_THE_ARROW = /^(?:\/\*[\s\S]*?\*\/|\/\/.*|[^=])*/;

const BEFORE_THE_ARGUMENTS = /^(?:\s|\)|\/\*[\s\S]*?\*\/|\/\/.*)*/;

/** The position of the parenthesis that opens a call's arguments. */
export const argumentsStart = (code: MagicString, { callee, end }: CallExpression): number =>
  callee.end + (BEFORE_THE_ARGUMENTS.exec(code.original.slice(callee.end, end))?.[0].length ?? 0);

/** Whether the chain of member accesses and calls that ends at `node` contains a `?.`. */
export function hasOptionalLink(node: AnyNode): boolean {
  if (node.type === "MemberExpression") return node.optional || hasOptionalLink(node.object);
  return node.type === "CallExpression" && (node.optional || hasOptionalLink(node.callee));
}

/** Inner nodes must be wrapped first, which is the order in which the walker visits them. */
export function wrapNode(code: MagicString, node: Node, before: string, after: string): void {
  code.prependRight(node.start, ` ${before}`).appendLeft(node.end, after);
}

/** Makes a loop evaluate `expression`, which must be falsy, before each iteration. Ignores other nodes. */
export function beforeEachIteration(code: MagicString, node: AnyNode, expression: string): void {
  if (!/^(For|ForIn|ForOf|While|DoWhile)Statement$/.test(node.type)) return;
  code.prependRight((node as { body: Node }).body.start, ` if (${expression}); else `);
}

export type DefinitionPosition = Omit<FunctionOrigin, "source">;

/** Every function and class, in the order in which they start. */
export function definitionPositions(program: Program): Map<Node, DefinitionPosition> {
  const definitions: Node[] = [];
  full(program, (node) => void ((isFunction(node) || isClass(node)) && definitions.push(node)));
  const counts = new Map<number, number>();
  const positions = definitions
    .sort((a, b) => a.start - b.start)
    .map((node) => {
      const line = isClass(node) ? 0 : (node.loc?.start.line ?? 0);
      const nth = counts.get(line) ?? 0;
      counts.set(line, nth + 1);
      return [node, { line, nth }] as const;
    });
  return new Map(positions);
}

/** Rewrites `Math.max(...all)` as `$jaz.method((Math), "max")([...all])`. Returns false for any other kind of node. */
function rewriteLongCall(code: MagicString, node: AnyNode): boolean {
  if (node.type !== "CallExpression" || !node.arguments.some(({ type }) => type === "SpreadElement")) return false;
  const { callee } = node;
  if (callee.type !== "MemberExpression" || callee.computed || callee.object.type === "Super") return false;
  const { property } = callee;
  if (property.type !== "Identifier" || !LONG_CALL_NAMES.test(property.name) || hasOptionalLink(node)) return false;
  const open = argumentsStart(code, node);
  // Anything else, such as a comment or a parenthesis, is too rare to be worth moving.
  if (code.original.slice(property.start - 1, open) !== `.${property.name}`) return false;
  code.prependRight(node.start, " $jaz.method((");
  code.update(property.start - 1, open + 1, `), "${property.name}")([`).update(node.end - 1, node.end, "])");
  return true;
}

/** Names the function in `f = () => {}` or `{ f = () => {} }`, since `f` may become a property of `$vars`. */
function nameAssigned(code: MagicString, node: AnyNode): void {
  const names =
    node.type === "AssignmentPattern" ||
    (node.type === "AssignmentExpression" && /^(\|\||&&|\?\?)?=$/.test(node.operator));
  if (names && node.left.type === "Identifier" && node.left.start === node.start) {
    nameDefinition(code, node.right, node.left.name);
  }
}

/** Whether the last of these nodes is a call of `invoke` whose result the cell returns as it is. */
function isTailCall(call: CallExpression, ancestors: readonly Node[]): boolean {
  if (call.callee.type !== "Identifier" || call.callee.name !== "invoke" || isInsideFunction(ancestors)) return false;
  for (let at = ancestors.length - 2; ; at--) {
    const parent = ancestors[at] as AnyNode;
    const isBranch = parent.type === "ConditionalExpression" && parent.test !== ancestors[at + 1];
    const isFallback = parent.type === "LogicalExpression" && parent.right === ancestors[at + 1];
    if (parent.type !== "AwaitExpression" && !isBranch && !isFallback) return parent.type === "ReturnStatement";
  }
}

interface CellInProgress {
  readonly program: Program;
  readonly code: MagicString;
  readonly source: CellSource;
  readonly positions: ReadonlyMap<Node, DefinitionPosition>;
  readonly isLanguageV1: boolean;
}

export interface InstrumentOptions {
  /** Visits each node after its children, and before the standard rewrites are applied to it. */
  visit?(code: MagicString, node: AnyNode, ancestors: readonly Node[]): void;
  /** Statements to put before and after the body of a function. */
  aroundBody?(node: FunctionNode): readonly [before: string, after: string];
  /** An expression and a comma, to put before the body of an arrow function that has no block. */
  readonly beforeExpressionBody?: string;
}

/**
 * Inserts the `$jaz` calls that let a REPL track a running cell. `CellRuntime` describes each one. Returns the names
 * of the variables that the cell assigns.
 */
export function instrument(cell: CellInProgress, options: InstrumentOptions): Set<string> {
  const { program, code, source, positions, isLanguageV1 } = cell;
  const assigned = new Set<string>();
  const globalTargetOf = globalTargetFinder();
  const markOf = (node: Node) => originMark({ source, line: 0, nth: 0, ...positions.get(node) });
  const needsTaskVariable = new Set<Node>();

  /** Restores the task in a block entered without the `$jaz.back` that follows an await, such as a `catch`. */
  function resumeTaskIn(block: Node | null | undefined, ancestors: readonly Node[]): void {
    const owner = ancestors.findLast((node) => isFunction(node) || node.type === "StaticBlock") as FunctionNode;
    if (block?.type !== "BlockStatement" || (owner && (!owner.async || owner.generator))) return;
    code.prependLeft(block.start + 1, "$jaz.back($task);");
    if (owner) needsTaskVariable.add(owner);
  }

  function markFunction(node: FunctionNode): void {
    const mark = markOf(node);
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
    if (!isLanguageV1) {
      const name = assignedName(node, ancestors);
      if (name !== undefined) assigned.add(name);
      const globalTarget = globalTargetOf(node);
      if (globalTarget) wrapNode(code, globalTarget, "$jaz.assignable(", ")");
      if (isClass(node)) code.prependRight(node.end - 1, markOf(node));
      nameAssigned(code, node);
      if (node.type === "CallExpression" && isTailCall(node, ancestors)) wrapNode(code, node.callee, "$jaz.tail(", ")");
      if (rewriteLongCall(code, node)) return;
    }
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
  return assigned;
}
