import type { AnyNode } from "acorn";
import type { EffectAnalysis } from "./effects.js";
import { LiteralFinder, leavesOf } from "./literals.js";
import { setsLastValue } from "./prune.js";
import type { TurnStep } from "./steps.js";
import { exitsIn, isExit, nodesIn, pathOf, returnsIn } from "./syntax.js";
import { groupBy } from "./text.js";

/** How much of an invoke's result its code computes, and how much the model hard-coded. */
export interface ResultAnalysis {
  /** No input can change the result. */
  readonly constant: boolean;
  /** The last turn has external effects, so a constant result is probably just a status such as "done". */
  readonly endsWithEffect: boolean;
  /** The hard-coded source text: the whole result if it is constant, or else literal parts and tables. */
  readonly hardCoded: readonly string[];
  /** The inputs on which the result, or an external effect, may depend. */
  readonly inputs: ReadonlySet<string>;
}

const DATA_SOURCES = /^(invoke|fs|__history__|Date|crypto|performance)$/;
const MAX_PARTS = 20;

/** Returns a function that extends some statements with all the statements that their values may depend on. */
function backwardSlicer(steps: readonly TurnStep[], effects: EffectAnalysis): (seeds: readonly AnyNode[]) => AnyNode[] {
  const writers = steps.flatMap((step) =>
    step.statements.flatMap((statement) => {
      // Any statement may print, and so add to the history.
      const names = ["__history__", ...effects.of(statement).flatMap(({ name }) => name ?? [])];
      if (statement === step.cell.trailing && setsLastValue(step, effects)) names.push("_");
      if (step.kind === "rejected" && returnsIn(statement).length > 0) names.push("__result__");
      return names.map((name) => ({ name, statement }));
    }),
  );
  return (seeds) => {
    const byName = groupBy(writers, ({ name }) => name);
    const slice = new Set(seeds);
    for (const node of slice) {
      for (const name of effects.variables.cellOf(node).namesIn(node)) {
        for (const { statement } of byName.get(name) ?? []) slice.add(statement);
        byName.delete(name);
      }
    }
    return [...slice];
  };
}

export function analyseResult(steps: readonly TurnStep[], effects: EffectAnalysis): ResultAnalysis {
  const { variables } = effects;
  const statements = steps.flatMap((step) => step.statements);
  const changed = effects.ofAll(statements).flatMap(({ kind, name }) => (kind === "change" ? [name] : []));
  const literals = new LiteralFinder(variables, new Set(changed));
  const sliceFrom = backwardSlicer(steps, effects);
  const namesIn = (node: AnyNode) => variables.cellOf(node).namesIn(node);
  const withExternal = (what: string) =>
    statements.filter((node) => effects.of(node).some(({ kind, external }) => external && kind === what));
  const readsInput = (node: AnyNode) =>
    namesIn(node).some((name) => variables.host.inputs.has(name) || DATA_SOURCES.test(name)) ||
    nodesIn(node).some((inner) => /^Import/.test(inner.type) || pathOf(inner) === "Math.random");

  const last = steps.find(({ kind }) => kind === "final");
  const ending = last?.endedIn ?? last?.statements.findLast((node) => exitsIn(node).length > 0);
  const returning = steps.flatMap((step) =>
    step.kind === "rejected" ? [] : step.statements.filter((node) => returnsIn(node).length > 0),
  );
  const seeds = [...new Set([...returning, ...(ending ? [ending] : [])])];
  const results = (ending ? returnsIn(ending) : []).flatMap(({ argument }) => argument ?? []);
  const resultNode = isExit(ending) && results[0] ? literals.resolve(results[0]) : undefined;
  const literal = ending?.type === "ReturnStatement" && (!resultNode || leavesOf(resultNode) !== undefined);
  const computed = () => sliceFrom([...seeds, ...withExternal("change")]).some(readsInput);
  const constant = ending !== undefined && ((literal && seeds.length === 1) || !computed());

  const parts = () => [
    ...results.flatMap((node) => literals.partsOf(node)),
    ...sliceFrom(seeds).flatMap((node) => literals.dataIn(node)),
  ];
  const found = ending && (constant || literal) ? [literals.textOf(resultNode ?? ending)] : parts().slice(0, MAX_PARTS);
  const relevant = sliceFrom([...(constant ? [] : seeds), ...withExternal("change"), ...withExternal("call")]);
  return {
    constant,
    endsWithEffect: effects.ofAll(last?.statements ?? []).some(({ external }) => external),
    hardCoded: found.filter((part, at) => !found.slice(0, at).some((earlier) => earlier.includes(part))),
    inputs: new Set(relevant.flatMap(namesIn).filter((name) => variables.host.inputs.has(name))),
  };
}
