import type { ModelReply } from "../../core/model.js";
import { cached } from "../../values/once.js";
import type { AgentDefinition } from "../definition.js";
import { mayServe, type StoredProgram } from "../programs/program.js";
import type { ProgramCache } from "../programs/program-cache.js";
import { servedProgram, servingCode } from "../programs/source.js";
import { type DataShape, noveltyOf, resultsIn } from "../shape.js";

export interface ProgramChoice {
  /** The newest serving program that has met this shape. */
  readonly programId?: string;
  /** Absent if the model answers all the same, for an audit or a trial. */
  readonly reply?: ModelReply;
}

const servedSources = new WeakMap<StoredProgram, string>();

export function chooseProgram(
  agent: AgentDefinition,
  cache: ProgramCache,
  programs: readonly StoredProgram[],
  call: { readonly shape: DataShape; readonly inputNames: readonly string[] },
): ProgramChoice {
  const program = programs.findLast((one) => mayServe(one, agent) && !noveltyOf(call.shape, cache.shapeOf(one)));
  if (!program) return {};
  const { id, source, branches } = program;
  // Otherwise a program that was learnt from a rare case would be tried only on further rare ones.
  const isTrialDue = programs.some(
    ({ state, evidence }) => state === "candidate" && evidence.runs < 2 * agent.confirmations,
  );
  if (isTrialDue || Math.random() < agent.audit) return { programId: id };
  const served = cached(servedSources, program, () => servedProgram(source, branches));
  const results = resultsIn(cache.shapeOf(program));
  const state = Object.keys(results).length > 0 ? JSON.stringify(results) : undefined;
  return { programId: id, reply: { text: servingCode(served, call.inputNames), program: { id, state } } };
}
