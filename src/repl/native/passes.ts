import type { AnyNode, CallExpression, ForOfStatement, Identifier, Node, Program } from "acorn";
import { simple } from "acorn-walk";
import { analyze } from "eslint-scope";
import type MagicString from "magic-string";
import { clip } from "../../values/text.js";
import type { CompilePasses } from "../cell/compile.js";
import type { PersistedDeclarations } from "../cell/declarations.js";
import { argumentsStart, beforeEachIteration, hasOptionalLink, wrapNode } from "../cell/instrument.js";

/** Calls of these globals' methods skip `$jaz.call`: they are never host code, and are often in hot loops. */
const UNROUTED_GLOBALS = /^(Math|JSON|Object|Array|Number|String|Date|console)$/;
const CONSTANTS = /^(undefined|NaN|Infinity)$/;

/** Routes a call in an optional chain. A wrapper ends the short-circuit, so it is safe only right before a `?.`. */
function routeOptionalCall(code: MagicString, callee: AnyNode): void {
  if (callee.type === "Identifier") wrapNode(code, callee, "$jaz.routed(", ")");
  if (callee.type !== "MemberExpression" || callee.property.type === "PrivateIdentifier") return;
  if (callee.optional || !hasOptionalLink(callee.object)) wrapNode(code, callee.object, "$jaz.methodsOf((", "))");
}

/** Rewrites a call to go through `$jaz.call`, which decides whether the call's time is charged to the agent. */
function routeCall(code: MagicString, node: CallExpression): void {
  const { callee } = node;
  const object = callee.type === "MemberExpression" ? callee.object : undefined;
  const owner = object ?? callee;
  if (owner.type === "Super" || (owner.type === "Identifier" && UNROUTED_GLOBALS.test(owner.name))) return;
  if (callee.type === "ChainExpression") return;
  if (hasOptionalLink(node)) {
    routeOptionalCall(code, callee);
    return;
  }

  const parenthesis = argumentsStart(code, node);
  const simpleName = code.original.slice(callee.start, callee.end).match(/[\w$.]{0,80}$/)?.[0] || "this";
  if (object) wrapNode(code, object, "$jaz.receiver((", "))");
  code.prependRight(node.start, ` $jaz.call(${JSON.stringify(clip(simpleName, 80))}, `);
  code.update(parenthesis, parenthesis + 1, object ? ", $jaz.receivers.pop(), " : ", undefined, ");
}

/** Passes the iterable of a `for…of` through `$jaz.loop`, with its source text for error messages. */
function routeLoop(code: MagicString, { right, await: isAwait }: ForOfStatement): void {
  const name = clip(code.original.slice(right.start, right.end).replace(/\s+/g, " "), 80);
  wrapNode(code, right, `$jaz.loop(${JSON.stringify(name)}, ${isAwait}, (`, "))");
}

/** The sums that are known to be strings. Operands are visited first, so a long sum is not searched again. */
const textSums = new WeakSet<Node>();

const isText = (node: AnyNode) =>
  node.type === "Literal" ? typeof node.value === "string" : node.type === "TemplateLiteral" || textSums.has(node);

/** The operands that a node turns into text, where it is plain that it does. */
function convertedToText(node: AnyNode, parent: Node | undefined): readonly AnyNode[] {
  if (node.type === "TemplateLiteral") return parent?.type === "TaggedTemplateExpression" ? [] : node.expressions;
  if (node.type === "BinaryExpression" && node.operator === "+" && (isText(node.left) || isText(node.right))) {
    textSums.add(node);
    return [node.left, node.right];
  }
  if (node.type === "CallExpression" && node.callee.type === "Identifier" && node.callee.name === "String") {
    return node.arguments.slice(0, 1);
  }
  return [];
}

/** Passes each of them that may be a function through `$jaz.written`. */
function routeTexts(code: MagicString, node: AnyNode, parent: Node | undefined): void {
  for (const operand of convertedToText(node, parent)) {
    if (!/Literal$|^(Binary|Unary|Spread)/.test(operand.type)) wrapNode(code, operand, "$jaz.written((", "))");
  }
}

/** Rewrites each name that is not bound locally to a property of `$vars`, so that none reaches a real global. */
function routeNames(program: Program, code: MagicString, { rewritten }: PersistedDeclarations): void {
  const shorthand = new Set<Node>();
  const typeofOperands = new Set<Node>();
  const collectShorthand = ({ properties }: { properties: AnyNode[] }) => {
    for (const field of properties) {
      if (field.type !== "Property" || !field.shorthand) continue;
      shorthand.add(field.value.type === "AssignmentPattern" ? field.value.left : field.value);
    }
  };
  simple(program, {
    ObjectExpression: collectShorthand,
    ObjectPattern: collectShorthand,
    UnaryExpression: ({ operator, argument }) => void (operator === "typeof" && typeofOperands.add(argument)),
  });
  const skipped = new Set<Node>(rewritten);
  for (const statement of program.body) {
    if (statement.type === "ExportNamedDeclaration") for (const { local } of statement.specifiers) skipped.add(local);
  }
  for (const scope of analyze(program, { ecmaVersion: 2022, sourceType: "module" }).scopes) {
    for (const { identifier, resolved } of scope.references) {
      const { name, start, end } = identifier as Identifier;
      const local = resolved && resolved.scope.type !== "module";
      if (local || skipped.has(identifier) || CONSTANTS.test(name)) continue;
      const holder = typeofOperands.has(identifier) ? "$jaz.global" : "$vars";
      code.update(start, end, `${shorthand.has(identifier) ? `${name}: ` : ""}${holder}.${name}`);
    }
  }
}

/** The rewrites that let a cell run in the host's realm. `$in` holds the result of `NativeRuntime.enter`. */
export const NATIVE_PASSES: CompilePasses = {
  prologue: "const $in = undefined;",
  beforeAwait: "$jaz.suspend($in, ",
  aroundBody: ({ generator, async }) =>
    generator
      ? ["const $in = undefined;", ""]
      : [
          `const $in = $jaz.enter(${async}); try {`,
          "} catch ($thrown) { $jaz.failed($in, $thrown); } finally { $jaz.leave($in); }",
        ],
  visit(code, node, ancestors) {
    routeTexts(code, node, ancestors.at(-2));
    if (node.type === "ForOfStatement") routeLoop(code, node);
    if (node.type === "CallExpression") routeCall(code, node);
    else if (node.type === "AwaitExpression") wrapNode(code, node.argument, "$jaz.suspend($in, (", "))");
    else beforeEachIteration(code, node, "$jaz.tick()");
  },
  finalPass: routeNames,
};
