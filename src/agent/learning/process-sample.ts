// What is done with each sample: the programs are tried on it, and if none can answer it a new one is learnt.
import { messageOf } from "../../values/errors.js";
import { noveltyOf, withoutVocabulary } from "../data/shape.js";
import { inSlices } from "../data/slices.js";
import { digestOfData, digestWalk } from "../data/snapshot.js";
import { type AgentDefinition, warnOfNoReuse } from "../definition.js";
import { type AnswerHashes, answerHashesOf, leavesChoice } from "../programs/answers.js";
import { afterCalls, mayLearn } from "../programs/backoff.js";
import { literalsOfProgram } from "../programs/literals.js";
import {
  afterAgreement,
  afterMiss,
  afterNoTrial,
  isCandidate,
  isLive,
  retired,
  type StoredProgram,
  suspicionOf,
} from "../programs/program.js";
import type { ProgramCache } from "../programs/program-cache.js";
import { addProgram } from "./add-program.js";
import { weighPhrases } from "./phrase-evidence.js";
import { type CallSample, type HashedSample, inputsDigestOf, shapeSeenIn } from "./sample.js";
import { runTrial } from "./trial.js";

/** What one trial has shown. */
interface TrialResult {
  /** Why the program cannot answer such a call. Absent if it can, or if the trial has shown nothing. */
  readonly problem?: string;
  readonly hasAgreed?: boolean;
  /** Applies the result to the latest stored program. `isAnswered` says whether any program agreed on this sample. */
  apply(program: StoredProgram, isAnswered: boolean): StoredProgram;
}

/** Hashes a sample's answer. If the type allows only one result, as for `void`, the calls are the answer. */
async function answersOf(agent: AgentDefinition, { result, calls }: CallSample): Promise<AnswerHashes> {
  const type = (await agent.schemas()).returns?.type;
  const hasChoice = type === undefined ? result !== undefined : leavesChoice(type);
  const whole = hasChoice ? result : [...new Set(calls.map(({ name, args }) => name + digestOfData(args)))].sort();
  return answerHashesOf(await inSlices(digestWalk(whole)), result, type);
}

async function tryProgram(agent: AgentDefinition, program: StoredProgram, hashed: HashedSample): Promise<TrialResult> {
  const { sample, inputs, answers } = hashed;
  if (isCandidate(program) && program.evidence.inputs.includes(inputs)) return { apply: afterNoTrial };
  const verdict = await runTrial(program, sample);
  const shape = await shapeSeenIn(sample, verdict.made, program.vocabulary);
  // A serving program is never given data of a new shape, so being wrong on such data does not retire it. Data that is
  // new only in holding one of the program's own literals does not count as a new shape.
  const novelty = isCandidate(program) ? undefined : noveltyOf(withoutVocabulary(shape), program.shape);
  const hasFallenBack = sample.hasFallenBack && sample.programId === program.id;
  const missed = (problem: string): TrialResult => ({
    problem,
    apply: (now, isAnswered) =>
      hasFallenBack || (isCandidate(now) && !isAnswered) ? afterMiss(now, problem) : afterNoTrial(now),
  });
  if (verdict.kind !== "agreed") {
    const { kind, why } = verdict;
    if (kind === "threw") return missed(why);
    if (!novelty) return { problem: why, apply: (now) => retired(now, why) };
    return { problem: why, apply: (now, isAnswered) => missed(why).apply({ ...now, isShapeFixed: true }, isAnswered) };
  }
  if (novelty && program.isShapeFixed) return missed("It was wrong on other data of a new shape.");
  const agreement = {
    inputs,
    answers,
    shape,
    branches: verdict.branches,
    extraChars: verdict.chars - Math.max(1, sample.chars),
    constantKeys: (await literalsOfProgram(program.source)).constantKeys,
    countPhrases: program.isApproved ? () => [] : await weighPhrases(program, sample),
  };
  return { hasAgreed: true, apply: (now) => afterAgreement(now, agreement, agent) };
}

/** Tries the candidate, and the other programs until one agrees. */
async function tryPrograms(agent: AgentDefinition, programs: readonly StoredProgram[], hashed: HashedSample) {
  const isChosen = ({ id }: StoredProgram) => Number(id === hashed.sample.programId);
  const inOrder = programs
    .filter(isLive)
    .reverse()
    .sort((a, b) => isChosen(b) - isChosen(a));
  const results = new Map<string, TrialResult>();
  const notHeld = (error: unknown): TrialResult => {
    agent.warn("JAZ_AGENT_LEARNING", `could not hold a trial: ${messageOf(error)}`);
    return { apply: afterNoTrial };
  };
  let isAnswered = false;
  for (const program of inOrder) {
    if (isAnswered && !isCandidate(program)) continue;
    const result = await tryProgram(agent, program, hashed).catch(notHeld);
    results.set(program.id, result);
    isAnswered ||= result.hasAgreed === true && !isCandidate(program);
  }
  return results;
}

function earlierProgramIn(programs: readonly StoredProgram[], results: ReadonlyMap<string, TrialResult>) {
  const latest = programs.findLast(({ id }) => results.has(id)) ?? programs.at(-1);
  const onExample = latest && results.get(latest.id)?.problem;
  const problem = onExample ? `It was run on these inputs. ${onExample}` : latest?.reason;
  return latest && problem ? { source: latest.source, problem } : undefined;
}

export async function processSample(agent: AgentDefinition, cache: ProgramCache, sample: CallSample): Promise<void> {
  await cache.flush();
  const tried = await cache.read();
  const hashed = { sample, inputs: await inputsDigestOf(sample), answers: await answersOf(agent, sample) };
  const results = await tryPrograms(agent, tried, hashed);
  const changed = sample.scopeState.changeIn(sample.modelCode);
  if (changed) return warnOfNoReuse(agent, `${changed} in its scope changed before the trial`);
  const isAnswered = [...results.values()].some(({ hasAgreed }) => hasAgreed);
  const afterTrial = (program: StoredProgram) =>
    (isLive(program) && results.get(program.id)?.apply(program, isAnswered)) || program;

  const retiring = tried
    .filter(isLive)
    .map(afterTrial)
    .filter((program) => !isLive(program));
  for (const program of retiring) {
    cache.retiringIds.add(program.id);
    const suspicion = results.get(program.id)?.hasAgreed && suspicionOf(program, agent);
    if (suspicion)
      agent.warn("JAZ_AGENT_SUSPECT", `retires its program ${program.id}, which agreed with the model. ${suspicion}`);
  }
  const { backoff, programs } = await cache.update((record) => ({
    ...record,
    backoff: afterCalls(record.backoff, 1),
    programs: record.programs.map(afterTrial),
  }));
  for (const { id } of retiring) cache.retiringIds.delete(id);

  const haveAllFailed = [...results.values()].every(({ problem }) => problem !== undefined);
  if (!haveAllFailed || !mayLearn(backoff) || programs.some(isCandidate)) return;
  await addProgram(agent, cache, { ...hashed, tried, earlier: earlierProgramIn(programs, results) });
}
