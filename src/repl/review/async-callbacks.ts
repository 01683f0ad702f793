// The methods of an array do not await their callback, so an async one gives a wrong answer and no error.
import { types } from "node:util";
import type { AnyNode, CallExpression, Function as FunctionNode, Program } from "acorn";
import { ancestor, recursive, simple } from "acorn-walk";
import { isObject } from "../../values/kinds.js";
import { isCollection } from "../../values/plain-data.js";
import { isFunction } from "../cell/declarations.js";
import { type Inputs, inputAt } from "./input-at.js";
import { innerOf } from "./uncalled.js";

const USES_RESULT = /^(?:filter|some|every|find(?:Last)?(?:Index)?|sort|toSorted)$/;
const GIVES_ARRAY = /^(?:split|slice|concat|flat|keys|values|entries)$/;

const isAsync = (node: AnyNode | null | undefined): node is AnyNode & FunctionNode =>
  !!node && isFunction(node) && (node as FunctionNode).async;

function awaits({ body }: FunctionNode): boolean {
  let found = false;
  recursive(body, undefined, {
    Function() {},
    AwaitExpression() {
      found = true;
    },
    ForOfStatement(loop, _, visit) {
      found ||= loop.await;
      for (const part of [loop.right, loop.body]) visit(part, undefined);
    },
  });
  return found;
}

/** The functions that the cell declares by name. A name that it declares twice gives undefined. */
function namedFunctions(program: Program): Map<string, AnyNode | undefined> {
  const named = new Map<string, AnyNode | undefined>();
  const add = (name: string, value: AnyNode | undefined) => void named.set(name, named.has(name) ? undefined : value);
  simple(program, {
    FunctionDeclaration: (node) => void (node.id && add(node.id.name, node)),
    VariableDeclarator: ({ id, init }) => void (id.type === "Identifier" && add(id.name, init ?? undefined)),
  });
  return named;
}

function methodOf({ callee }: CallExpression): [receiver: AnyNode, name: string] | undefined {
  const isMethod = callee.type === "MemberExpression" && !callee.computed && callee.property.type === "Identifier";
  return isMethod ? [callee.object, (callee.property as { name: string }).name] : undefined;
}

/** Whether something waits for the call, or for a chain of methods that it begins. `path` ends with the call. */
function isWaitedFor(path: readonly AnyNode[]): boolean {
  const above = path.findLast(
    (node, at) =>
      at < path.length - 1 &&
      !/^(?:Member|Chain)Expression$/.test(node.type) &&
      !(node.type === "CallExpression" && node.callee === path[at + 1]),
  );
  return above?.type === "AwaitExpression" || (above?.type === "ForOfStatement" && above.await);
}

/**
 * A cursor or a stream has methods of the same names that do await. A function's result may be one, and so may a
 * variable whose call is awaited.
 */
function isCollectionReceiver(receiver: AnyNode, path: readonly AnyNode[], inputs: Inputs): boolean {
  const input = inputAt(receiver, inputs);
  if (isObject(input)) return isCollection(input);
  if (receiver.type === "ArrayExpression") return true;
  if (receiver.type !== "CallExpression") return !isWaitedFor(path);
  const [source, method = ""] = methodOf(receiver) ?? [];
  if (!source) return false;
  return (!isObject(inputAt(source, inputs)) && GIVES_ARRAY.test(method)) || isCollectionReceiver(source, path, inputs);
}

const isParameter = (node: AnyNode, path: readonly AnyNode[]) =>
  node.type === "Identifier" &&
  path.some((above) => "params" in above && above.params.some((one) => "name" in one && one.name === node.name));

const refusal = (method: string) =>
  method === "forEach"
    ? "Nothing was run: `forEach` does not wait for an async function, so the code after it would run first. Write " +
      "`for (const item of list) { await … }` or `await Promise.all(list.map(async …))`."
    : `Nothing was run: \`${method}\` does not await an async function, and would take its promise for the answer. ` +
      `Get the answers first, with \`await Promise.all(list.map(…))\`, and then use \`${method}\` with those.`;

/** Why the cell must not run, if it gives an async function to a method that would not await it. */
export function misusedAsyncCallback(program: Program, inputs: Inputs): string | undefined {
  let named: Map<string, AnyNode | undefined> | undefined;
  let found: string | undefined;
  const last = program.body.at(-1);
  ancestor(program, {
    CallExpression(call, _, path) {
      const [receiver, method = ""] = methodOf(call) ?? [];
      const [argument] = call.arguments;
      if (found || !receiver || !argument || (method !== "forEach" && !USES_RESULT.test(method))) return;
      if (isParameter(argument, path as AnyNode[])) return;
      named ??= namedFunctions(program);
      const isNamed = argument.type === "Identifier" && named.has(argument.name);
      const callback = isNamed ? named.get(argument.name) : argument;
      const isMisused =
        method === "forEach"
          ? // The turn waits for what its last statement has started.
            isAsync(callback) && awaits(callback) && call !== (last && innerOf(last))
          : isAsync(callback) || (!isNamed && types.isAsyncFunction(inputAt(argument, inputs)));
      if (isMisused && isCollectionReceiver(receiver, path as AnyNode[], inputs)) found = method;
    },
  });
  return found && refusal(found);
}
