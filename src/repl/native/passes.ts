import type { AnyNode, CallExpression, ForOfStatement, Identifier, Node, Program } from "acorn";
import { simple } from "acorn-walk";
import { analyze } from "eslint-scope";
import type MagicString from "magic-string";
import { clip } from "../../values/text.js";
import type { Passes } from "../cell/compile.js";
import type { Declarations } from "../cell/declarations.js";
import { beforeEachPass, wrap } from "../cell/instrument.js";

/** Their methods are never the user's code, and are often in hot loops. */
const ONLY_BUILT_INS = /^(Math|JSON|Object|Array|Number|String|Date|console)$/;
const CONSTANTS = /^(undefined|NaN|Infinity)$/;

/** Whether there is a `?.` in the chain that ends here. */
function mayStopEarly(node: AnyNode): boolean {
  if (node.type === "MemberExpression") return node.optional || mayStopEarly(node.object);
  return node.type === "CallExpression" && (node.optional || mayStopEarly(node.callee));
}

/** Wrapping part of a chain ends it there, which is harmless only right before a `?.`. */
function routeOptionalCall(code: MagicString, callee: AnyNode): void {
  if (callee.type === "Identifier") wrap(code, callee, "$jaz.routed(", ")");
  if (callee.type !== "MemberExpression" || callee.property.type === "PrivateIdentifier") return;
  if (callee.optional || !mayStopEarly(callee.object)) wrap(code, callee.object, "$jaz.methodsOf((", "))");
}

/** Sends a call through `$jaz.call`, which knows whether the time in it is the agent's. */
function routeCall(code: MagicString, node: CallExpression): void {
  const { callee } = node;
  const object = callee.type === "MemberExpression" ? callee.object : undefined;
  const owner = object ?? callee;
  if (owner.type === "Super" || (owner.type === "Identifier" && ONLY_BUILT_INS.test(owner.name))) return;
  if (callee.type === "ChainExpression") return;
  if (mayStopEarly(node)) {
    routeOptionalCall(code, callee);
    return;
  }

  const between = /^(?:\s|\)|\/\*[\s\S]*?\*\/|\/\/.*)*/.exec(code.original.slice(callee.end, node.end))?.[0] ?? "";
  const opening = callee.end + between.length;
  const simpleName = code.original.slice(callee.start, callee.end).match(/[\w$.]{0,80}$/)?.[0] || "this";
  if (object) wrap(code, object, "$jaz.receiver((", "))");
  code.prependRight(node.start, ` $jaz.call(${JSON.stringify(clip(simpleName, 80))}, `);
  code.update(opening, opening + 1, object ? ", $jaz.receivers.pop(), " : ", undefined, ");
}

/** Sends what a loop iterates through `$jaz.loop`, with the name that an error should give it. */
function routeLoop(code: MagicString, { right, await: isAwait }: ForOfStatement): void {
  const name = clip(code.original.slice(right.start, right.end).replace(/\s+/g, " "), 80);
  wrap(code, right, `$jaz.loop(${JSON.stringify(name)}, ${isAwait}, (`, "))");
}

/** Makes every name that the cell does not bind locally a property of `$vars`, so none is a real global. */
function routeNames(program: Program, code: MagicString, { rewritten }: Declarations): void {
  const shorthand = new Set<Node>();
  const probed = new Set<Node>();
  const mark = ({ properties }: { properties: AnyNode[] }) => {
    for (const field of properties) {
      if (field.type !== "Property" || !field.shorthand) continue;
      shorthand.add(field.value.type === "AssignmentPattern" ? field.value.left : field.value);
    }
  };
  simple(program, {
    ObjectExpression: mark,
    ObjectPattern: mark,
    UnaryExpression: ({ operator, argument }) => void (operator === "typeof" && probed.add(argument)),
  });
  const dropped = new Set<Node>(rewritten);
  for (const statement of program.body) {
    if (statement.type === "ExportNamedDeclaration") for (const { local } of statement.specifiers) dropped.add(local);
  }
  for (const scope of analyze(program, { ecmaVersion: 2022, sourceType: "module" }).scopes) {
    for (const { identifier, resolved } of scope.references) {
      const { name, start, end } = identifier as Identifier;
      const local = resolved && resolved.scope.type !== "module";
      if (local || dropped.has(identifier) || CONSTANTS.test(name)) continue;
      const holder = probed.has(identifier) ? "$jaz.global" : "$vars";
      code.update(start, end, `${shorthand.has(identifier) ? `${name}: ` : ""}${holder}.${name}`);
    }
  }
}

/** What a cell needs in order to run in the host's realm. See `NativeRuntime`. */
export const NATIVE_PASSES: Passes = {
  prologue: "const $in = undefined;",
  beforeAwait: "$jaz.suspend($in, ",
  aroundBody: ({ generator, async }) =>
    generator
      ? ["const $in = undefined;", ""]
      : [
          `const $in = $jaz.enter(${async}); try {`,
          "} catch ($thrown) { $jaz.failed($in, $thrown); } finally { $jaz.leave($in); }",
        ],
  visit(code, node) {
    if (node.type === "ForOfStatement") routeLoop(code, node);
    if (node.type === "CallExpression") routeCall(code, node);
    else if (node.type === "AwaitExpression") wrap(code, node.argument, "$jaz.suspend($in, (", "))");
    else beforeEachPass(code, node, "$jaz.tick()");
  },
  last: routeNames,
};
