import type { AnyNode } from "acorn";
import { isReplVariable } from "./cell.js";
import type { CodeEffect, EffectAnalysis } from "./effects.js";
import { type TurnStep, tailStatements } from "./steps.js";
import { exitsIn, isCall, isExit, isHoisted, withoutExport } from "./syntax.js";
import { errorLine } from "./text.js";

const isBlank = (statement: AnyNode) => /^(Empty|Debugger|Export)/.test(withoutExport(statement).type);

/** Drops empty statements, and those after a top-level `return` or `throw`. */
export function dropUnreachable(step: TurnStep): void {
  const end = step.statements.find(isExit)?.start ?? Infinity;
  step.statements = step.statements.filter((node) => !isBlank(node) && (node.start <= end || isHoisted(node)));
}

/** Whether a turn's trailing expression could give `_` a value. */
export function setsLastValue({ cell, kind, statements }: TurnStep, effects: EffectAnalysis): boolean {
  const { trailing } = cell;
  if (!trailing || kind !== "done" || !statements.includes(trailing)) return false;
  const { expression } = trailing;
  return (
    !isCall(expression) || !["console", "print"].some((name) => effects.variables.isFromGlobal(expression.callee, name))
  );
}

/**
 * Drops statements that only print, and those whose variables only such statements read. This is a backward liveness
 * analysis: `needed` holds the variables that later code may read.
 */
export function dropUnused(steps: readonly TurnStep[], effects: EffectAnalysis): void {
  const { variables } = effects;
  const inFunctions = variables.all.filter(({ node }) => variables.cellOf(node).isDeferred(node));
  const needed = new Set<string>();
  // A function reads the newest value whenever it is called, so a captured variable stays live if redeclared.
  const captured = new Set(inFunctions.filter(({ node }) => mayRunLater(node, effects)).map(({ name }) => name));

  for (const step of steps.toReversed()) {
    const { cell, kind } = step;
    const tail = new Set(kind === "failed" || kind === "rejected" ? tailStatements(step) : []);
    const resultIsRead = needed.has("__result__");
    const matters = (statement: AnyNode) => {
      if (statement === cell.trailing && needed.has("_") && setsLastValue(step, effects)) return true;
      const thrownAway = kind === "rejected" && statement === step.endedIn && isExit(statement) && !resultIsRead;
      if (!thrownAway && exitsIn(statement).length > 0) return true;
      const isUnusedWrite = ({ kind, name = "" }: CodeEffect) =>
        kind === "write" && !needed.has(name) && !captured.has(name);
      return !effects.of(statement).every(isUnusedWrite);
    };
    const kept = new Set<AnyNode>();
    const order = [...step.statements.filter(isHoisted), ...step.statements.filter((node) => !isHoisted(node))];
    for (const statement of order.reverse()) {
      // Whether the rest of a turn runs depends on the statement that failed.
      const decides = statement === step.endedIn && kind === "failed" && [...kept].some((node) => tail.has(node));
      if (!decides && !matters(statement)) continue;
      kept.add(statement);
      const uses = cell.usesIn(statement).filter(isReplVariable);
      const redeclared = uses.filter(({ declares }) => /^(const|let|class|import|assign)$/.test(declares ?? ""));
      if (!tail.has(statement)) for (const { name } of redeclared) needed.delete(name);
      for (const use of uses) if (!redeclared.includes(use) && use.declares !== "function") needed.add(use.name);
    }
    if (step.error && kind === "failed" && ![...kept].some((node) => tail.has(node) && !isHoisted(node))) {
      const note = `is left out from the statement that failed, which had no effect: ${errorLine(step.error)}`;
      Object.assign(step, { kind: "done", note });
    }
    if (kept.size === 0 && step.statements.length > 0) step.note ??= "is left out, because nothing uses what it did.";
    step.statements = step.statements.filter((statement) => kept.has(statement));
  }
}

/** Whether a node is in a function that may be stored and called later, unlike a callback of `map` or the like. */
function mayRunLater(node: AnyNode, effects: EffectAnalysis): boolean {
  const cell = effects.variables.cellOf(node);
  return cell.ancestorsOf(node).some((above) => {
    if (!/Function|ClassBody/.test(above.type)) return false;
    const parent = cell.parentOf(above) as AnyNode;
    return !(parent.type === "CallExpression" && effects.runsCallbackAtOnce(parent));
  });
}
