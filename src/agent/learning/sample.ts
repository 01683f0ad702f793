// A call that the model answered, kept so that programs can be learnt from it and tried on it.
import type { InvokeOptions } from "../../core/options.js";
import { cached } from "../../values/once.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import type { HostCall } from "../call/call-log.js";
import type { NamedData } from "../call/scope.js";
import type { TurnSummary } from "../call/watched-run.js";
import { type DataShape, mergeShapes, resultPath, shapeOfData } from "../shape.js";
import { digestOfData } from "../snapshot.js";

export interface CallSample {
  /** The variable `task`, as the model had it. */
  readonly task: string;
  readonly inputs: NamedData;
  /** Of the inputs and the scope. */
  readonly shape: DataShape;
  readonly scope: NamedData;
  /** For further invokes like the call's, as roots of their own. */
  readonly options: InvokeOptions;
  /** Which properties the REPL hides from agents. */
  readonly hides: PropertyFilter | undefined;
  readonly calls: readonly HostCall[];
  readonly result: unknown;
  readonly turns: readonly TurnSummary[];
  readonly modelCode: readonly string[];
  /** The characters that were sent to a model. */
  readonly chars: number;
  /** The program that fell back in this call, or that would have served it but for an audit. */
  readonly programId: string | undefined;
}

/** What the calls gave, by their names. */
export function resultsOf({ calls }: CallSample): Map<string, unknown[]> {
  const results = new Map<string, unknown[]>();
  for (const { name, outcome } of calls) {
    if (outcome?.result.kind === "return") cached(results, name, () => []).push(outcome.result.value);
  }
  return results;
}

export const wholeShapeOf = (sample: CallSample): DataShape =>
  [...resultsOf(sample)].reduce(
    (shape, [name, values]) => mergeShapes(shape, shapeOfData(resultPath(name), values)),
    sample.shape,
  );

/** Tells different inputs from equal ones. An agent without inputs works on what its calls give. */
export const inputsDigestOf = (sample: CallSample): string =>
  digestOfData(Object.keys(sample.inputs).length > 0 ? sample.inputs : resultsOf(sample));

export const phraseSourcesOf = (sample: CallSample) => ({
  data: [sample.inputs, ...resultsOf(sample).values()],
  code: sample.modelCode,
});
