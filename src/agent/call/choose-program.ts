import type { ModelReply } from "../../core/model.js";
import { cached } from "../../values/once.js";
import { type DataShape, noveltyOf, outcomesIn } from "../data/shape.js";
import type { AgentDefinition } from "../definition.js";
import { type GivenData, givenShapeOf } from "../learning/sample.js";
import { isCandidate, mayServe, type StoredProgram } from "../programs/program.js";
import type { ProgramCache } from "../programs/program-cache.js";
import { servedProgram, servingCode } from "../programs/source.js";
import type { ExpectedOutcomes } from "./live-run.js";

interface ProgramChoice {
  /** The newest serving program that has seen data of this call's shape. */
  readonly id: string;
  readonly shape: DataShape;
  /** The program as the invoke's first reply. Absent if the model is to answer instead, for an audit or a trial. */
  readonly reply?: ModelReply;
}

const servedSources = new WeakMap<StoredProgram, string>();

function replyOf(program: StoredProgram, seen: DataShape, given: GivenData): ModelReply {
  const { id, source, branches, vocabulary } = program;
  const served = cached(servedSources, program, () => servedProgram(source, branches));
  const expected: ExpectedOutcomes = { shape: outcomesIn(seen), vocabulary };
  const state = Object.keys(expected.shape).length > 0 ? JSON.stringify(expected) : undefined;
  return { text: servingCode(served, Object.keys(given.inputs)), program: { id, state } };
}

export async function chooseProgram(
  agent: AgentDefinition,
  cache: ProgramCache,
  programs: readonly StoredProgram[],
  given: GivenData,
): Promise<ProgramChoice | undefined> {
  // A new candidate needs calls that the model answers. If served calls were never among those, a candidate that was
  // learnt from a rare case would be tried only on other rare cases.
  const isTrialDue = programs.some(
    (program) => isCandidate(program) && program.evidence.runs < 2 * agent.confirmations,
  );
  for (const program of programs.filter((one) => mayServe(one, agent)).reverse()) {
    const [shape, seen] = [await givenShapeOf(given, program.vocabulary), cache.shapeOf(program)];
    if (noveltyOf(shape, seen)) continue;
    const isForModel = isTrialDue || Math.random() < agent.audit;
    return { id: program.id, shape, reply: isForModel ? undefined : replyOf(program, seen, given) };
  }
  return undefined;
}
