// A call that the model answered, kept so that programs can be learnt from it and tried on it.
import type { InvokeOptions } from "../../core/options.js";
import type { FinalResult } from "../../core/repl.js";
import { cached } from "../../values/once.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { type HostCall, outcomesShapeWalk } from "../call/call-log.js";
import type { TurnSummary } from "../call/live-run.js";
import type { NamedData, ScopeState } from "../data/scope-state.js";
import { type DataShape, mergeShapes, type ProgramVocabulary, shapeWalk } from "../data/shape.js";
import { inSlices } from "../data/slices.js";
import { digestWalk } from "../data/snapshot.js";
import type { AnswerHashes } from "../programs/answers.js";

/** The data with which a call begins. */
export interface GivenData {
  readonly inputs: NamedData;
  readonly scopeState: ScopeState;
}

export interface CallSample extends GivenData {
  /** The variable `task`, as the model had it. */
  readonly task: string;
  /** The caller's own inputs, which may have descriptions. */
  readonly originals: NamedData;
  /** The options for the learning and trials, which run as root invokes. */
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
  readonly hasFallenBack: boolean;
}

/** A sample with the hashes of its inputs and of its answer. */
export interface HashedSample {
  readonly sample: CallSample;
  readonly inputs: string;
  readonly answers: AnswerHashes;
}

export const givenShapeOf = async (
  { inputs, scopeState }: GivenData,
  vocabulary: ProgramVocabulary,
): Promise<DataShape> => ({
  ...(await inSlices(shapeWalk("inputs", [inputs], vocabulary))),
  ...(await inSlices(shapeWalk("scope", [scopeState.shown], vocabulary))),
});

/**
 * The shape of all that a program saw in a trial: the inputs, the scope, and the outcomes of the calls that it `made`.
 */
export async function shapeSeenIn(
  sample: CallSample,
  made: readonly HostCall[],
  vocabulary: ProgramVocabulary,
): Promise<DataShape> {
  const groups = new Map<string, { name: string; results: FinalResult[] }>();
  for (const { name, outcome } of made) {
    if (outcome)
      cached(groups, `${outcome.result.kind} ${name}`, () => ({ name, results: [] })).results.push(outcome.result);
  }
  let shape = await givenShapeOf(sample, vocabulary);
  for (const { name, results } of groups.values()) {
    shape = mergeShapes(shape, await inSlices(outcomesShapeWalk(name, results, vocabulary)));
  }
  return shape;
}

export const resultsOf = (calls: readonly HostCall[]): unknown[] =>
  calls.flatMap(({ outcome }) => (outcome?.result.kind === "return" ? [outcome.result.value] : []));

/**
 * Hashes the inputs and the results of idempotent tools. Other results are left out, since a receipt differs every
 * time, unless the call has no inputs at all.
 */
export function inputsDigestOf({ inputs, calls }: CallSample): Promise<string> {
  const reads = Object.keys(inputs).length === 0 ? calls : calls.filter(({ idempotentId }) => idempotentId);
  const distinct = new Map(reads.map((call) => [call.key, call]));
  const inOrder = [...distinct.keys()].sort().map((key) => distinct.get(key) as HostCall);
  return inSlices(digestWalk([inputs, resultsOf(inOrder)]));
}
