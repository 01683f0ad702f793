import type { AnyNode } from "acorn";
import type { Effects } from "./effects.js";
import { Literals, leavesOf } from "./literals.js";
import { givesValue } from "./prune.js";
import type { Step } from "./steps.js";
import { exitsIn, isExit, pathOf, returnsIn, within } from "./syntax.js";
import { groupBy } from "./text.js";

/** How far an invoke's result is computed, and how far the model just wrote it down. */
export interface Answer {
  /** Nothing that the invoke was given can change the result. */
  readonly constant: boolean;
  /** The last turn acts on the world, so a constant is likely to be a word of completion. */
  readonly endsInWork: boolean;
  /** The text of what is written down: the whole result if it is constant, or else parts and tables. */
  readonly hardCoded: readonly string[];
  /** The inputs that the result, or an effect on the world, may depend on. */
  readonly inputs: ReadonlySet<string>;
}

const SOURCES = /^(invoke|fs|__history__|Date|crypto|performance)$/;
const MAX_PARTS = 20;

/** Gives a function from some statements to all those that they may get their values from, themselves included. */
function slicer(steps: readonly Step[], effects: Effects): (seeds: readonly AnyNode[]) => AnyNode[] {
  const touches = steps.flatMap((step) =>
    step.statements.flatMap((statement) => {
      // Any statement may print, and so add to the history.
      const names = ["__history__", ...effects.of(statement).flatMap(({ name }) => name ?? [])];
      if (statement === step.cell.trailing && givesValue(step, effects)) names.push("_");
      if (step.kind === "rejected" && returnsIn(statement).length > 0) names.push("__result__");
      return names.map((name) => ({ name, statement }));
    }),
  );
  return (seeds) => {
    const byName = groupBy(touches, ({ name }) => name);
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

export function answerOf(steps: readonly Step[], effects: Effects): Answer {
  const { variables } = effects;
  const statements = steps.flatMap((step) => step.statements);
  const changed = effects.ofAll(statements).flatMap(({ kind, name }) => (kind === "change" ? [name] : []));
  const literals = new Literals(variables, new Set(changed));
  const sliceFrom = slicer(steps, effects);
  const namesIn = (node: AnyNode) => variables.cellOf(node).namesIn(node);
  const doing = (what: string) =>
    statements.filter((node) => effects.of(node).some(({ kind, outside }) => outside && kind === what));
  const draws = (node: AnyNode) =>
    namesIn(node).some((name) => variables.given.inputs.has(name) || SOURCES.test(name)) ||
    within(node).some((inner) => /^Import/.test(inner.type) || pathOf(inner) === "Math.random");

  const last = steps.find(({ kind }) => kind === "final");
  const ending = last?.stop ?? last?.statements.findLast((node) => exitsIn(node).length > 0);
  const returning = steps.flatMap((step) =>
    step.kind === "rejected" ? [] : step.statements.filter((node) => returnsIn(node).length > 0),
  );
  const seeds = [...new Set([...returning, ...(ending ? [ending] : [])])];
  const results = (ending ? returnsIn(ending) : []).flatMap(({ argument }) => argument ?? []);
  const result = isExit(ending) && results[0] ? literals.resolved(results[0]) : undefined;
  const written = ending?.type === "ReturnStatement" && (!result || leavesOf(result) !== undefined);
  const computed = () => sliceFrom([...seeds, ...doing("change")]).some(draws);
  const constant = ending !== undefined && ((written && seeds.length === 1) || !computed());

  const parts = () => [
    ...results.flatMap((node) => literals.partsOf(node)),
    ...sliceFrom(seeds).flatMap((node) => literals.dataIn(node)),
  ];
  const found = ending && (constant || written) ? [literals.textOf(result ?? ending)] : parts().slice(0, MAX_PARTS);
  const used = sliceFrom([...(constant ? [] : seeds), ...doing("change"), ...doing("call")]).flatMap(namesIn);
  return {
    constant,
    endsInWork: effects.ofAll(last?.statements ?? []).some(({ outside }) => outside),
    hardCoded: found.filter((part, at) => !found.slice(0, at).some((earlier) => earlier.includes(part))),
    inputs: new Set(used.filter((name) => variables.given.inputs.has(name))),
  };
}
