import type { AnyNode } from "acorn";
import { isOfRepl } from "./cell.js";
import type { Effect, Effects } from "./effects.js";
import { type Step, tailOf } from "./steps.js";
import { exitsIn, isCall, isExit, isHoisted, unexported } from "./syntax.js";
import { shownError } from "./text.js";

const isBlank = (statement: AnyNode) => /^(Empty|Debugger|Export)/.test(unexported(statement).type);

/** Drops the statements that nothing could ever reach. */
export function dropUnreachable(step: Step): void {
  const end = step.statements.find(isExit)?.start ?? Infinity;
  step.statements = step.statements.filter((node) => !isBlank(node) && (node.start <= end || isHoisted(node)));
}

/** Whether a turn's trailing expression could give `_` a value. */
export function givesValue({ cell, kind, statements }: Step, effects: Effects): boolean {
  const { trailing } = cell;
  if (!trailing || kind !== "done" || !statements.includes(trailing)) return false;
  const { expression } = trailing;
  return !isCall(expression) || !["console", "print"].some((name) => effects.variables.isFrom(expression.callee, name));
}

/**
 * Drops the statements that do nothing but print, and those whose variables only such statements read. It works
 * backwards, keeping the names that what follows may read.
 */
export function dropIdle(steps: readonly Step[], effects: Effects): void {
  const { variables } = effects;
  const inFunctions = variables.all.filter(({ node }) => variables.cellOf(node).isDeferred(node));
  const needed = new Set<string>();
  // A function sees the newest value whenever it is called, so a later declaration does not end the need.
  const captured = new Set(inFunctions.filter(({ node }) => isInNamedFunction(node, effects)).map(({ name }) => name));

  for (const step of steps.toReversed()) {
    const { cell, kind } = step;
    const tail = new Set(kind === "failed" || kind === "rejected" ? tailOf(step) : []);
    const resultIsRead = needed.has("__result__");
    const matters = (statement: AnyNode) => {
      if (statement === cell.trailing && needed.has("_") && givesValue(step, effects)) return true;
      const thrownAway = kind === "rejected" && statement === step.stop && isExit(statement) && !resultIsRead;
      if (!thrownAway && exitsIn(statement).length > 0) return true;
      const idle = ({ kind, name = "" }: Effect) => kind === "write" && !needed.has(name) && !captured.has(name);
      return !effects.of(statement).every(idle);
    };
    const kept = new Set<AnyNode>();
    const order = [...step.statements.filter(isHoisted), ...step.statements.filter((node) => !isHoisted(node))];
    for (const statement of order.reverse()) {
      // Whether the rest of a turn runs depends on the statement that failed.
      const decides = statement === step.stop && kind === "failed" && [...kept].some((node) => tail.has(node));
      if (!decides && !matters(statement)) continue;
      kept.add(statement);
      const uses = cell.usesIn(statement).filter(isOfRepl);
      const anew = uses.filter(({ declares }) => /^(const|let|class|import|assign)$/.test(declares ?? ""));
      if (!tail.has(statement)) for (const { name } of anew) needed.delete(name);
      for (const use of uses) if (!anew.includes(use) && use.declares !== "function") needed.add(use.name);
    }
    if (step.error && kind === "failed" && ![...kept].some((node) => tail.has(node) && !isHoisted(node))) {
      const note = `is left out from the statement that failed, which had no effect: ${shownError(step.error)}`;
      Object.assign(step, { kind: "done", note });
    }
    if (kept.size === 0 && step.statements.length > 0) step.note ??= "is left out, because nothing uses what it did.";
    step.statements = step.statements.filter((statement) => kept.has(statement));
  }
}

/** A callback of `map` or the like runs where it stands. Any other function may be kept and called later. */
function isInNamedFunction(node: AnyNode, effects: Effects): boolean {
  const cell = effects.variables.cellOf(node);
  return cell.ancestorsOf(node).some((above) => {
    if (!/Function|ClassBody/.test(above.type)) return false;
    const parent = cell.parentOf(above) as AnyNode;
    return !(parent.type === "CallExpression" && effects.runsAtOnce(parent));
  });
}
