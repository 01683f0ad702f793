import type { AnyNode } from "acorn";
import { isReplVariable, type VariableUse } from "./cell.js";
import { type TurnStep, tailStatements } from "./steps.js";
import { encloses, isExit, isHoisted } from "./syntax.js";
import { groupBy } from "./text.js";
import type { VariableAnalysis } from "./variables.js";

/** How to emit a declaration: unchanged, with another keyword, or as an assignment to an existing variable. */
export type DeclarationForm = "as written" | "const" | "let" | "assignment";

export interface DeclarationPlan {
  readonly forms: ReadonlyMap<AnyNode, DeclarationForm>;
  /** The variables to declare with `let` before each turn. `inherits`: it starts as the built-in that it shadows. */
  readonly ahead: ReadonlyMap<TurnStep, readonly { name: string; inherits: boolean }[]>;
}

/** The statements that are emitted inside a `try` or a labelled block, where a declaration would be local. */
export function guardedStatements(step: TurnStep): readonly AnyNode[] {
  const guards = step.kind === "failed" || (step.kind === "rejected" && !isExit(step.endedIn));
  return guards ? tailStatements(step).filter((statement) => !isHoisted(statement)) : [];
}

/** Variables that the REPL assigns. A generated function that uses one declares it at the top. */
export const SET_BY_REPL: readonly string[] = ["_", "__result__"];
const LEXICAL = /^(const|let|function|class|import|assign)$/;

/** The uses of a variable that ran before any declaration of it, and so found it undefined. */
export function prematureUses(steps: readonly TurnStep[], variables: VariableAnalysis): Set<VariableUse> {
  const premature = new Set<VariableUse>();
  const anyTime = variables.all.filter(({ declares }) => declares === "global").map(({ name }) => name);
  const defined = new Set([...variables.host.inputs, ...SET_BY_REPL, ...anyTime]);
  for (const { cell, kind, statements, endedIn } of steps) {
    const uses = statements.flatMap((statement) => cell.usesIn(statement).filter(isReplVariable));
    for (const { name, declares } of uses) if (declares === "var" || declares === "function") defined.add(name);
    // A statement that declares several names may have initialised some of them before it failed.
    const several =
      endedIn !== undefined && cell.usesIn(endedIn).filter((use) => isReplVariable(use) && use.declares).length > 1;
    const end = kind === "failed" && endedIn ? (several ? endedIn.end : endedIn.start) : Infinity;
    const unreached = new Set<string>();
    for (const use of uses) {
      const { name, node, declares } = use;
      if (declares) (node.start < end ? defined : unreached).add(name);
      else if (!defined.has(name) && !unreached.has(name) && !cell.isDeferred(node)) premature.add(use);
    }
  }
  return premature;
}

/**
 * Turns share one set of variables, which any of them may declare again or assign to. In one function, each
 * variable gets one declaration: the model's first where that can stay, and otherwise a `let` ahead of its turn.
 */
export function planDeclarations(
  steps: readonly TurnStep[],
  variables: VariableAnalysis,
  isBuiltIn: (name: string) => boolean,
): DeclarationPlan {
  const forms = new Map<AnyNode, DeclarationForm>();
  const ahead = new Map(steps.map((step) => [step, [] as { name: string; inherits: boolean }[]]));
  const stepOf = new Map(steps.map((step) => [step.cell, step]));
  const stepAt = ({ node }: VariableUse) => stepOf.get(variables.cellOf(node)) as TurnStep;
  const isProbe = (use: VariableUse) => variables.cellOf(use.node).isProbe(use);
  const firstDeclarations = new Map<string, VariableUse>();
  for (const [name, uses] of groupBy(variables.all, (use) => use.name)) {
    const first = uses.find(({ declares }) => declares);
    const atTop =
      SET_BY_REPL.includes(name) || variables.isInput(first) || uses.some(({ declares }) => declares === "var");
    if (first && !atTop) firstDeclarations.set(name, first);
  }

  /** The uses that may run before a variable's first declaration. */
  function earlyUses(first: VariableUse, statement: AnyNode): VariableUse[] {
    const step = stepAt(first);
    return variables.usesOf(first.name).filter((use) => {
      if (stepAt(use) !== step) return stepAt(use).turn.index < step.turn.index;
      if (use === first || isHoisted(statement)) return false;
      const own =
        encloses(statement, use.node) && variables.functionsIn(first).some((body) => encloses(body, use.node));
      return !own && use.node.start < statement.end;
    });
  }

  function declareAhead(first: VariableUse, statement: AnyNode): void {
    const early = earlyUses(first, statement);
    const inherits = isBuiltIn(first.name) && early.length > 0;
    // Before its turn the variable is undefined. Only `typeof x` and `globalThis.x` can see that without throwing.
    const from = inherits ? early[0] : early.find(isProbe);
    ahead.get(stepAt(from ?? first))?.push({ name: first.name, inherits });
  }

  for (const step of steps) {
    const guarded = new Set(guardedStatements(step));
    for (const statement of step.statements) {
      const declaring = step.cell.usesIn(statement).filter((use) => isReplVariable(use) && use.declares);
      const own = declaring.filter(({ declares }) => LEXICAL.test(declares ?? ""));
      const isFirst = (use: VariableUse) => firstDeclarations.get(use.name) === use;
      const canStay = (use: VariableUse) =>
        isFirst(use) && !earlyUses(use, statement).some((early) => isProbe(early) || isBuiltIn(use.name));
      const wrapped = own[0]?.declares === "assign" && own[0].node.start !== statement.start;
      const stays = !guarded.has(statement) && !wrapped && own.every(canStay);
      for (const use of declaring) if (isFirst(use) && !(stays && own.includes(use))) declareAhead(use, statement);
      const [first] = own;
      if (!first) continue;
      const rewritten = own.some((use) => variables.writesOf(use).length > 1);
      const tooSoon = first.declares === "function" && earlyUses(first, statement).length > 0;
      const needsKeyword = /^(import|assign)$/.test(first.declares ?? "");
      if (!stays) forms.set(statement, "assignment");
      else if (tooSoon || needsKeyword || (first.declares === "const" && rewritten)) {
        forms.set(statement, rewritten ? "let" : "const");
      } else forms.set(statement, "as written");
    }
  }
  return { forms, ahead };
}
