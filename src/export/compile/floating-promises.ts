import type { AnyNode, CallExpression } from "acorn";
import { isFunction } from "../../repl/cell/declarations.js";
import { isReplVariable } from "./cell.js";
import type { EffectAnalysis } from "./effects.js";
import { refusal } from "./error.js";
import { agentChildren, type TurnStep } from "./steps.js";
import { nodesIn, nodesInAll, pathOf, propertyOf, unwrap } from "./syntax.js";

/** Work that the code starts and does not await. The REPL waits for it at the end of the turn. */
export interface FloatingPromise {
  /** An expression that evaluates to a promise or, if `callback` is set, a callback that returns one. */
  readonly node: AnyNode;
  readonly callback: boolean;
}

/** `call` is a single call of a host function. `task` continues in agent code after an `await` or a `then`. */
type AsyncWorkKind = "call" | "task" | undefined;

/** Whether more promises settled than the turn's tools and children explain: then a plain input may be async. */
function hasUnexplainedWaits({ turn, cell }: TurnStep): boolean {
  const direct = turn.calls.filter(({ name, indirect, file }) => !indirect && !file && cell.source.includes(name));
  return (turn.chance?.settled.length ?? Infinity) > direct.length + agentChildren(turn).length;
}

/** The floating promises of each step that has any. */
export function findFloatingPromises(steps: readonly TurnStep[], effects: EffectAnalysis) {
  const { variables } = effects;
  const unexplained = steps.some((step) => step.statements.length > 0 && hasUnexplainedWaits(step));
  const isKnownAsync = (callee: AnyNode) => variables.isTool(callee) || variables.isFromGlobal(callee, "invoke");
  const mayBeAsync = (callee: AnyNode) => isKnownAsync(callee) || (unexplained && variables.isHostValue(callee));
  const chains = (node: AnyNode) => /^(then|catch|finally)$/.test(propertyOf(node) ?? "");

  function workOf(callee: AnyNode, isAsync = mayBeAsync): AsyncWorkKind {
    if (isAsync(callee)) return "call";
    if (chains(callee)) return "task";
    const use = variables.useOf(callee);
    const bodies = isFunction(callee) ? [callee] : use ? variables.functionsIn(use) : [];
    const inner = bodies.map((body) => (body as { body: AnyNode }).body);
    const all = effects.ofAll(inner);
    if (all.some(({ kind }) => kind === "wait") || inner.some((body) => nodesIn(body).some(chains))) return "task";
    return all.some(({ kind, target }) => kind === "call" && target && isAsync(target)) ? "call" : undefined;
  }

  function ofCall(call: CallExpression, isAsync = mayBeAsync): [FloatingPromise, AsyncWorkKind] {
    const callee = unwrap(call.callee);
    const [first] = call.arguments;
    const whole = { node: call, callback: false };
    if (/^Promise\.(all|allSettled)$/.test(pathOf(callee) ?? "") && first) {
      const calls = nodesIn(first).filter((node) => node.type === "CallExpression");
      const inner = calls.map((node) => ofCall(node, isAsync)[1]);
      return [whole, inner.includes("task") ? "task" : "call"];
    }
    if (!first || !/^(forEach|map)$/.test(propertyOf(callee) ?? "")) return [whole, workOf(callee, isAsync)];
    return [{ node: first, callback: true }, workOf(first, isAsync)];
  }

  function ofStatement(node: AnyNode, step: TurnStep): [FloatingPromise, AsyncWorkKind] | undefined {
    if (node.type !== "ExpressionStatement") return undefined;
    let { expression } = node;
    if (expression.type === "UnaryExpression" && expression.operator === "void") expression = expression.argument;
    if (expression.type === "ChainExpression") expression = expression.expression;
    if (expression.type !== "CallExpression") return undefined;
    const { callee } = expression;
    const promised = (above: AnyNode) => above.type === "NewExpression" && pathOf(above.callee) === "Promise";
    const timer = ["setTimeout", "setInterval", "setImmediate"].some((name) => variables.isFromGlobal(callee, name));
    if (timer && !step.cell.ancestorsOf(node).some(promised)) {
      throw refusal(step.where, "starts a timer that nothing awaits, so a workflow could not tell when it is done");
    }
    const found = ofCall(expression);
    // The REPL awaits a trailing expression, so that promise does not float.
    return node === step.cell.trailing && node.expression === expression && !found[0].callback ? undefined : found;
  }

  /** Finds a promise that is stored in a top-level variable and not awaited in the same turn. */
  function ofDeclarator(node: AnyNode, { cell }: TurnStep): [FloatingPromise, AsyncWorkKind] | undefined {
    if (node.type !== "VariableDeclarator" || node.init?.type !== "CallExpression") return undefined;
    const use = variables.useOf(node.id);
    if (!isReplVariable(use)) return undefined;
    const later = nodesInAll(cell.statements.filter(({ start }) => start > node.end));
    const waits = later.filter((one) => /^(Await|Return)/.test(one.type) || ("await" in one && one.await));
    return waits.some((wait) => cell.namesIn(wait).includes(use.name)) ? undefined : ofCall(node.init, isKnownAsync);
  }

  const found = steps.map((step): [TurnStep, FloatingPromise[]] => {
    const work = nodesInAll(step.statements).flatMap((node) => {
      const [floating, kind] = ofStatement(node, step) ?? ofDeclarator(node, step) ?? [];
      if (!floating || !kind) return [];
      const ran = !step.cell.isDeferred(node) && node.start < (step.endedIn?.end ?? Infinity);
      const cancelled = kind === "task" || nodesIn(node).some((inner) => variables.isFromGlobal(inner, "invoke"));
      if (cancelled && ran && step.kind !== "done" && node.type === "ExpressionStatement") {
        throw refusal(step.where, "ended while async code that it did not await may have been running");
      }
      return [floating];
    });
    return [step, work];
  });
  // The REPL also waits for the calls that a failed Promise.all had started, even in an earlier turn's function.
  for (const { kind, endedIn, cell } of steps) {
    if (kind !== "failed" || !endedIn || !cell.namesIn(endedIn).includes("Promise")) continue;
    for (const { kind, node, target } of effects.of(endedIn)) {
      if (kind !== "call" || !target || !mayBeAsync(target) || variables.isFromGlobal(target, "invoke")) continue;
      const callback = node.type === "CallExpression" && node.arguments.some((argument) => argument === target);
      const [, work] = found.find(([step]) => step.cell === variables.cellOf(node)) ?? [];
      work?.push({ node: callback ? target : node, callback });
    }
  }
  return new Map(found.filter(([, work]) => work.length > 0));
}
