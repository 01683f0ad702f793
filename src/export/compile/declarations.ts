import type { AnyNode } from "acorn";
import { isOfRepl, type Use } from "./cell.js";
import { type Step, tailOf } from "./steps.js";
import { encloses, isExit, isHoisted } from "./syntax.js";
import { groupBy } from "./text.js";
import type { Variables } from "./variables.js";

/** `as written`, with another keyword, or as an assignment to a variable that is declared elsewhere. */
export type Form = "as written" | "const" | "let" | "assignment";

export interface Declarations {
  readonly forms: ReadonlyMap<AnyNode, Form>;
  /** The variables to declare before each turn, and whether one starts out as the REPL's own of that name. */
  readonly ahead: ReadonlyMap<Step, readonly { name: string; inherits: boolean }[]>;
}

/** The statements that go in a block of their own, where a declaration would not outlast the turn. */
export function guardedIn(step: Step): readonly AnyNode[] {
  const guards = step.kind === "failed" || (step.kind === "rejected" && !isExit(step.stop));
  return guards ? tailOf(step).filter((statement) => !isHoisted(statement)) : [];
}

/** The REPL gives these their values, so each function declares them first. */
export const KEPT_BY_REPL: readonly string[] = ["_", "__result__"];
const LEXICAL = /^(const|let|function|class|import|assign)$/;

/** The mentions of a variable that came before any of its declarations had run, and so found it undefined. */
export function prematureUses(steps: readonly Step[], variables: Variables): Set<Use> {
  const premature = new Set<Use>();
  const anyTime = variables.all.filter(({ declares }) => declares === "global").map(({ name }) => name);
  const defined = new Set([...variables.given.inputs, ...KEPT_BY_REPL, ...anyTime]);
  for (const { cell, kind, statements, stop } of steps) {
    const uses = statements.flatMap((statement) => cell.usesIn(statement).filter(isOfRepl));
    for (const { name, declares } of uses) if (declares === "var" || declares === "function") defined.add(name);
    // Of a statement that declares several names, some may have got their values before it failed.
    const several = stop !== undefined && cell.usesIn(stop).filter((use) => isOfRepl(use) && use.declares).length > 1;
    const end = kind === "failed" && stop ? (several ? stop.end : stop.start) : Infinity;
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
  steps: readonly Step[],
  variables: Variables,
  isBuiltIn: (name: string) => boolean,
): Declarations {
  const forms = new Map<AnyNode, Form>();
  const ahead = new Map(steps.map((step) => [step, [] as { name: string; inherits: boolean }[]]));
  const stepOf = new Map(steps.map((step) => [step.cell, step]));
  const stepAt = ({ node }: Use) => stepOf.get(variables.cellOf(node)) as Step;
  const isProbe = (use: Use) => variables.cellOf(use.node).isProbe(use);
  const firsts = new Map<string, Use>();
  for (const [name, uses] of groupBy(variables.all, (use) => use.name)) {
    const first = uses.find(({ declares }) => declares);
    const atTop =
      KEPT_BY_REPL.includes(name) || variables.isInput(first) || uses.some(({ declares }) => declares === "var");
    if (first && !atTop) firsts.set(name, first);
  }

  /** The mentions that may come before a variable's first declaration has run. */
  function earlyUses(first: Use, statement: AnyNode): Use[] {
    const step = stepAt(first);
    return variables.mentionsOf(first.name).filter((use) => {
      if (stepAt(use) !== step) return stepAt(use).turn.index < step.turn.index;
      if (use === first || isHoisted(statement)) return false;
      const own =
        encloses(statement, use.node) && variables.functionsIn(first).some((body) => encloses(body, use.node));
      return !own && use.node.start < statement.end;
    });
  }

  function declareAhead(first: Use, statement: AnyNode): void {
    const early = earlyUses(first, statement);
    const inherits = isBuiltIn(first.name) && early.length > 0;
    // Until its turn a variable is not defined, which only a probe may notice without an error.
    const from = inherits ? early[0] : early.find(isProbe);
    ahead.get(stepAt(from ?? first))?.push({ name: first.name, inherits });
  }

  for (const step of steps) {
    const guarded = new Set(guardedIn(step));
    for (const statement of step.statements) {
      const declaring = step.cell.usesIn(statement).filter((use) => isOfRepl(use) && use.declares);
      const own = declaring.filter(({ declares }) => LEXICAL.test(declares ?? ""));
      const isFirst = (use: Use) => firsts.get(use.name) === use;
      const canStay = (use: Use) =>
        isFirst(use) && !earlyUses(use, statement).some((early) => isProbe(early) || isBuiltIn(use.name));
      const wrapped = own[0]?.declares === "assign" && own[0].node.start !== statement.start;
      const stays = !guarded.has(statement) && !wrapped && own.every(canStay);
      for (const use of declaring) if (isFirst(use) && !(stays && own.includes(use))) declareAhead(use, statement);
      const [first] = own;
      if (!first) continue;
      const rewritten = own.some((use) => variables.writesOf(use).length > 1);
      const tooSoon = first.declares === "function" && earlyUses(first, statement).length > 0;
      const keyworded = /^(import|assign)$/.test(first.declares ?? "");
      if (!stays) forms.set(statement, "assignment");
      else if (tooSoon || keyworded || (first.declares === "const" && rewritten)) {
        forms.set(statement, rewritten ? "let" : "const");
      } else forms.set(statement, "as written");
    }
  }
  return { forms, ahead };
}
