import type { AnyNode, CallExpression } from "acorn";
import { isFunction } from "../../repl/cell/declarations.js";
import type { Effects } from "./effects.js";
import { refusal } from "./error.js";
import { agentChildren, type Step } from "./steps.js";
import { bare, nodesInAll, pathOf, propertyOf, within } from "./syntax.js";

/** Work that the code starts and does not await. The REPL waits for it at the end of the turn. */
export interface Floating {
  /** An expression that gives promises, or a callback that does. */
  readonly node: AnyNode;
  readonly callback: boolean;
}

/** `call` is one call of the host's, and `task` goes on in the agent's own code. */
type Work = "call" | "task" | undefined;

/** Whether a turn waited for more than its tools and children explain, so a plain function may have been async. */
function waitedForOthers({ turn, cell }: Step): boolean {
  const direct = turn.calls.filter(({ name, indirect, file }) => !indirect && !file && cell.source.includes(name));
  return (turn.chance?.settled.length ?? Infinity) > direct.length + agentChildren(turn).length;
}

export function floatingWork(steps: readonly Step[], effects: Effects): Map<Step, Floating[]> {
  const { variables } = effects;
  const others = steps.some((step) => step.statements.length > 0 && waitedForOthers(step));
  const isKnownAsync = (callee: AnyNode) => variables.isTool(callee) || variables.isFrom(callee, "invoke");
  const mayBeAsync = (callee: AnyNode) => isKnownAsync(callee) || (others && variables.isGiven(callee));
  const chains = (node: AnyNode) => /^(then|catch|finally)$/.test(propertyOf(node) ?? "");

  function workOf(callee: AnyNode, isAsync = mayBeAsync): Work {
    if (isAsync(callee)) return "call";
    if (chains(callee)) return "task";
    const use = variables.useOf(callee);
    const bodies = isFunction(callee) ? [callee] : use ? variables.functionsIn(use) : [];
    const inner = bodies.map((body) => (body as { body: AnyNode }).body);
    const all = effects.ofAll(inner);
    if (all.some(({ kind }) => kind === "wait") || inner.some((body) => within(body).some(chains))) return "task";
    return all.some(({ kind, target }) => kind === "call" && target && isAsync(target)) ? "call" : undefined;
  }

  function ofCall(call: CallExpression, isAsync = mayBeAsync): [Floating, Work] {
    const callee = bare(call.callee);
    const [first] = call.arguments;
    const whole = { node: call, callback: false };
    if (/^Promise\.(all|allSettled)$/.test(pathOf(callee) ?? "") && first) {
      const calls = within(first).filter((node) => node.type === "CallExpression");
      const inner = calls.map((node) => ofCall(node, isAsync)[1]);
      return [whole, inner.includes("task") ? "task" : "call"];
    }
    if (!first || !/^(forEach|map)$/.test(propertyOf(callee) ?? "")) return [whole, workOf(callee, isAsync)];
    return [{ node: first, callback: true }, workOf(first, isAsync)];
  }

  function ofStatement(node: AnyNode, step: Step): [Floating, Work] | undefined {
    if (node.type !== "ExpressionStatement") return undefined;
    let { expression } = node;
    if (expression.type === "UnaryExpression" && expression.operator === "void") expression = expression.argument;
    if (expression.type === "ChainExpression") expression = expression.expression;
    if (expression.type !== "CallExpression") return undefined;
    const { callee } = expression;
    const promised = (above: AnyNode) => above.type === "NewExpression" && pathOf(above.callee) === "Promise";
    const timer = ["setTimeout", "setInterval", "setImmediate"].some((name) => variables.isFrom(callee, name));
    if (timer && !step.cell.ancestorsOf(node).some(promised)) {
      throw refusal(step.where, "starts a timer that nothing awaits, so a workflow could not tell when it is done");
    }
    const found = ofCall(expression);
    // A trailing promise is awaited.
    return node === step.cell.trailing && node.expression === expression && !found[0].callback ? undefined : found;
  }

  /** A promise that is put in a variable, and left there for a later turn. */
  function ofDeclarator(node: AnyNode, { cell }: Step): [Floating, Work] | undefined {
    if (node.type !== "VariableDeclarator" || node.init?.type !== "CallExpression") return undefined;
    const use = variables.useOf(node.id);
    if (!use || use.variable !== use.name) return undefined;
    const later = nodesInAll(cell.statements.filter(({ start }) => start > node.end));
    const waits = later.filter((one) => /^(Await|Return)/.test(one.type) || ("await" in one && one.await));
    return waits.some((wait) => cell.namesIn(wait).includes(use.name)) ? undefined : ofCall(node.init, isKnownAsync);
  }

  const found = steps.map((step): [Step, Floating[]] => {
    const work = nodesInAll(step.statements).flatMap((node) => {
      const [floating, kind] = ofStatement(node, step) ?? ofDeclarator(node, step) ?? [];
      if (!floating || !kind) return [];
      const ran = !step.cell.isDeferred(node) && node.start < (step.stop?.end ?? Infinity);
      const cancelled = kind === "task" || within(node).some((inner) => variables.isFrom(inner, "invoke"));
      if (cancelled && ran && step.kind !== "done" && node.type === "ExpressionStatement") {
        throw refusal(step.where, "ended while async code that it did not await may have been running");
      }
      return [floating];
    });
    return [step, work];
  });
  // The calls that a failing Promise.all had started are awaited too, wherever their text is.
  for (const { kind, stop, cell } of steps) {
    if (kind !== "failed" || !stop || !cell.namesIn(stop).includes("Promise")) continue;
    for (const { kind, node, target } of effects.of(stop)) {
      if (kind !== "call" || !target || !mayBeAsync(target) || variables.isFrom(target, "invoke")) continue;
      const callback = node.type === "CallExpression" && node.arguments.some((argument) => argument === target);
      const [, work] = found.find(([step]) => step.cell === variables.cellOf(node)) ?? [];
      work?.push({ node: callback ? target : node, callback });
    }
  }
  return new Map(found.filter(([, work]) => work.length > 0));
}
