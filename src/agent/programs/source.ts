// A program's source: what it may hold, and the code that runs it with its branches instrumented.
import type { Node } from "acorn";
import MagicString from "magic-string";
import { parseCell, parseJavaScript } from "../../repl/cell/parse.js";
import { keyOf, type SourceNode, walk } from "../../values/source/syntax.js";
import { formatCount } from "../../values/text.js";

export interface ProgramNode extends SourceNode {
  readonly test?: ProgramNode | null;
  readonly block?: ProgramNode;
  readonly operator?: string;
  readonly callee?: ProgramNode;
  readonly object?: ProgramNode;
  readonly property?: ProgramNode;
  readonly consequent?: ProgramNode | readonly ProgramNode[];
  readonly regex?: { readonly pattern: string };
}

/**
 * The range of an expression on whose truth, or nullness, the program branches. An empty range marks a place that the
 * program may or may not reach, such as a `catch` block.
 */
interface Condition {
  readonly start: number;
  readonly end: number;
  readonly isNullTest?: boolean;
}

/** The host functions that the code below calls. */
export const UNTRIED = "__untried__";
export const REPORT = "__report__";

const MAX_SOURCE_CHARS = 20_000;
const COMPARISON = /^([=!]==?|[<>]=?|in|instanceof)$/;
const PREDICATES = new Set(["includes", "startsWith", "endsWith", "test", "has", "hasOwn", "some", "every"]);
/** With these, code could get round the instrumentation. */
const FORBIDDEN = /^(eval|Function|globalThis|__\w+__)$/;

/** Visits a program's nodes. Their positions count the parenthesis that is put before the source. */
const walkProgram = (source: string, visit: (node: ProgramNode, ancestors: readonly ProgramNode[]) => void) =>
  walk(parseJavaScript(`(${source})`) as Node, visit);

/** The name of the method that a call calls. */
export const methodOf = ({ callee }: ProgramNode): string | undefined =>
  callee?.property && keyOf({ ...callee, key: callee.property });

/** Gives a function's text without its types. Throws, with a message for its author, if it cannot be a program. */
export async function programSource(written: string): Promise<string> {
  if (written.length > MAX_SOURCE_CHARS) throw new Error(`It has over ${formatCount(MAX_SOURCE_CHARS)} characters.`);
  const source = (await parseCell(`(${written})`)).javaScript.slice(1, -1).trim();
  walkProgram(source, (node, ancestors) => {
    const { computed, property, key, value } = ancestors.at(-1) ?? {};
    const isPropertyName = !computed && (property === node || (key === node && value !== node));
    const name = node.type === "Identifier" && !isPropertyName ? node.name : undefined;
    if (name && FORBIDDEN.test(name)) throw new Error(`It may not use ${name}.`);
  });
  return source;
}

function conditionsOf(node: ProgramNode): (Condition | null | undefined)[] {
  const place = (at: number | undefined) => (at === undefined ? [] : [{ start: at, end: at }]);
  switch (node.type) {
    case "LogicalExpression":
      return [node.left && { start: node.left.start, end: node.left.end, isNullTest: node.operator === "??" }];
    case "BinaryExpression":
      return COMPARISON.test(node.operator ?? "") ? [node] : [];
    case "UnaryExpression":
      return node.operator === "!" ? [node.argument] : [];
    case "SwitchCase":
      return place((node.consequent as ProgramNode[])[0]?.start ?? node.end);
    case "TryStatement":
      return ((node.block?.body ?? []) as SourceNode[]).flatMap(({ start }) => place(start));
    case "CatchClause":
      return place((node.body as SourceNode).start + 1);
    case "ChainExpression":
      return PREDICATES.has(methodOf(node.expression as ProgramNode) ?? "") ? [node] : [];
    case "CallExpression":
      return PREDICATES.has(methodOf(node) ?? "") ? [node] : [];
    default:
      return [node.test];
  }
}

/**
 * Wraps each condition in a call of `helper`. `argumentsFor` returns the call's further arguments as code, or undefined
 * to leave that condition as it is.
 */
function instrumented(source: string, helper: string, argumentsFor: (id: string) => string | undefined): string {
  const [code, seen] = [new MagicString(`(${source})`), new Set<string>()];
  walkProgram(source, (node, ancestors) => {
    // A part of an optional chain cannot be wrapped without breaking the chain.
    const { type, object, callee } = ancestors.at(-1) ?? {};
    const isChained =
      node.type === "CallExpression" && (type === "ChainExpression" || object === node || callee === node);
    for (const condition of isChained ? [] : conditionsOf(node)) {
      const id = condition && `${condition.start}-${condition.end}${condition.isNullTest ? "?" : ""}`;
      const rest = id && !seen.has(id) && argumentsFor(id);
      if (!rest) continue;
      seen.add(id);
      const { start, end, isNullTest } = condition;
      if (start === end) code.prependRight(start, ` ${helper}(true, ${rest});`);
      else code.appendRight(start, ` ${helper}((`).prependLeft(end, `), ${rest}${isNullTest ? ", true" : ""})`);
    }
  });
  return code.toString();
}

const OUTCOME = "(isNullTest ? value == null : !!value)";

/** The program, made to stop at any branch that is not among the `tried` ones. */
export function servedProgram(source: string, tried: readonly string[]): string {
  const known = new Set(tried);
  const program = instrumented(source, "__only__", (id) => {
    const outcomes = [true, false].filter((outcome) => known.has(`${id} ${outcome}`));
    const [start, end] = id.split("-");
    return outcomes.length === (start === end ? 1 : 2) ? undefined : String(outcomes[0] ?? null);
  });
  const helper = `const __only__ = (value, tried, isNullTest) => (${OUTCOME} === tried ? value : ${UNTRIED}());\n`;
  return `${program.includes("__only__") ? helper : ""}return await ${program}`;
}

export const servingCode = (served: string, inputNames: readonly string[]): string =>
  `${served}({ ${inputNames.join(", ")} });`;

/** Runs the program, and then reports the branches that it took. */
export const trialCode = (source: string, inputNames: readonly string[]): string =>
  [
    "const __taken__ = new Set();",
    `const __note__ = (value, id, isNullTest) => (__taken__.add(id + " " + ${OUTCOME}), value);`,
    `const __value__ = await ${instrumented(source, "__note__", (id) => `"${id}"`)}({ ${inputNames.join(", ")} });`,
    `${REPORT}([...__taken__]);`,
    "return __value__;",
  ].join("\n");
