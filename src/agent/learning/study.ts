// What is done with each sample: the programs are tried on it, and if none can answer it a new one is learnt.
import { messageOf } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import type { AgentDefinition } from "../definition.js";
import { afterAttempt, afterFailure, mayLearn } from "../programs/backoff.js";
import type { ProgramsRecord } from "../programs/format.js";
import { phraseCounter, phrasesOf, suspicionOf } from "../programs/phrases.js";
import {
  afterAgreement,
  afterThrow,
  answersOf,
  newCandidate,
  retired,
  type StoredProgram,
} from "../programs/program.js";
import type { ProgramCache } from "../programs/program-cache.js";
import { noveltyOf } from "../shape.js";
import { type EarlierProgram, learn } from "./learner.js";
import { type CallSample, inputsDigestOf, phraseSourcesOf, wholeShapeOf } from "./sample.js";
import { runTrial, type TrialVerdict } from "./trial.js";

/** Beyond this many programs, the one that has served least is retired. */
const MAX_LIVE_PROGRAMS = 4;
/** A type with one value, such as `null` or `"sent"`. */
const SINGLE_VALUE = /^(void|undefined|null|true|false|"[^"|]*"|\d+)$/;

const isLive = ({ state }: StoredProgram) => state !== "retired";
const isCandidate = ({ state }: StoredProgram) => state === "candidate";

/** Tries the candidate, and the other programs until one agrees. */
async function tryPrograms(programs: readonly StoredProgram[], sample: CallSample): Promise<Map<string, TrialVerdict>> {
  const isChosen = ({ id }: StoredProgram) => Number(id === sample.programId);
  const inOrder = programs
    .filter(isLive)
    .reverse()
    .sort((a, b) => isChosen(b) - isChosen(a));
  const verdicts = new Map<string, TrialVerdict>();
  let isAnswered = false;
  for (const program of inOrder) {
    if (isAnswered && !isCandidate(program)) continue;
    const verdict = await runTrial(program, sample);
    verdicts.set(program.id, verdict);
    isAnswered ||= verdict.kind === "agreed" && !isCandidate(program);
  }
  return verdicts;
}

async function factsOf(agent: AgentDefinition, sample: CallSample) {
  const { returns } = await agent.schemas();
  const hasChoice = returns ? !SINGLE_VALUE.test(returns.type) : sample.result !== undefined;
  const callKeys = sample.calls.map(({ key }) => String(key));
  const answers = answersOf(sample.result, [...new Set(callKeys)], hasChoice);
  return { inputs: inputsDigestOf(sample), answers, shape: wholeShapeOf(sample) };
}

type SampleFacts = Awaited<ReturnType<typeof factsOf>>;

function withinLimit(programs: readonly StoredProgram[]): readonly StoredProgram[] {
  const live = programs.filter(isLive);
  const [least] = live.length > MAX_LIVE_PROGRAMS ? live.slice(0, -1).sort((a, b) => a.served - b.served) : [];
  return programs.map((program) => (program === least ? retired(program, "Newer programs took its place.") : program));
}

async function addProgram(agent: AgentDefinition, cache: ProgramCache, example: Example): Promise<void> {
  const { sample, facts, earlier } = example;
  const schemas = await agent.schemas();
  const lesson = await learn(sample, schemas, agent.task, earlier).catch((error: unknown) => {
    agent.warn("JAZ_AGENT_LEARNING", `could not learn a program, and will try again later: ${messageOf(error)}`);
    return { declined: clip(messageOf(error), 300) };
  });
  await cache.update((record) => {
    if ("declined" in lesson) return { ...record, backoff: afterFailure(record.backoff, lesson.declined) };
    const taskText = [agent.task, schemas.input?.type, schemas.returns?.type].join("\n");
    const phrases = phrasesOf(lesson.source, taskText, phraseSourcesOf(sample));
    // One trial has one answer, so only the example can show that answers vary.
    const answers = agent.confirmations === 1 ? facts.answers : {};
    const candidate = newCandidate(lesson, facts.shape, { inputs: [facts.inputs], answers, phrases });
    return { ...record, programs: withinLimit([...record.programs, candidate]) };
  });
}

interface Example {
  readonly sample: CallSample;
  readonly facts: SampleFacts;
  readonly earlier: EarlierProgram | undefined;
}

/** Learns, unless another process is doing so or has done so since the programs were tried. */
async function learnOnce(
  agent: AgentDefinition,
  cache: ProgramCache,
  example: Example,
  tried: readonly StoredProgram[],
) {
  const { store, id } = cache.address;
  const isDue = ({ backoff, programs }: ProgramsRecord) =>
    mayLearn(backoff) &&
    programs.every((program) => !isCandidate(program) && tried.some((one) => one.id === program.id));
  const lock = await store.open(`${id}/learning`);
  if (!lock) return;
  try {
    let isClaimed = false;
    // The attempt is counted first, so that one which kills the process is not made again at once.
    await cache.update((record) => {
      isClaimed = isDue(record);
      return isClaimed ? { ...record, backoff: afterAttempt(record.backoff) } : record;
    });
    if (isClaimed) await addProgram(agent, cache, example);
  } finally {
    await lock.close();
  }
}

function earlierProgramIn(programs: readonly StoredProgram[], verdicts: ReadonlyMap<string, TrialVerdict>) {
  const latest = programs.findLast(({ id }) => verdicts.has(id)) ?? programs.at(-1);
  const verdict = latest && verdicts.get(latest.id);
  const problem = verdict && "why" in verdict ? `It was run on exampleInputs. ${verdict.why}` : latest?.reason;
  return latest && problem ? { source: latest.source, problem } : undefined;
}

function warnOfSuspects(agent: AgentDefinition, before: readonly StoredProgram[], after: readonly StoredProgram[]) {
  for (const { id, state, source, reason, trials, evidence } of after) {
    const isNewlyRetired = state === "retired" && before.some((program) => program.id === id && isLive(program));
    if (!isNewlyRetired || reason !== suspicionOf(source, evidence.phrases, trials)) continue;
    agent.warn("JAZ_AGENT_SUSPECT", `has retired its program ${id}, which agreed with the model. ${reason}`);
  }
}

export async function study(agent: AgentDefinition, cache: ProgramCache, sample: CallSample): Promise<void> {
  const tried = await cache.read();
  const [verdicts, facts] = [await tryPrograms(tried, sample), await factsOf(agent, sample)];
  const isAnswered = [...verdicts.values()].some(({ kind }) => kind === "agreed");
  const countPhrases = isAnswered ? await phraseCounter(phraseSourcesOf(sample)) : () => [];

  function afterTrial(program: StoredProgram): StoredProgram {
    const verdict = verdicts.get(program.id);
    if (!verdict || !isLive(program)) return program;
    if (verdict.kind === "agreed") {
      const extraChars = verdict.chars - Math.max(1, sample.chars);
      return afterAgreement(program, { ...facts, branches: verdict.branches, extraChars, countPhrases }, agent);
    }
    if (verdict.kind === "threw") return afterThrow(program, verdict.why, !isAnswered);
    // A program is never served data of a new shape, so it may go on with the shapes that it knows.
    const isExcused = !isCandidate(program) && noveltyOf(facts.shape, program.shape);
    return isExcused ? program : retired(program, verdict.why);
  }

  const doomed = tried.filter((program) => isLive(program) && !isLive(afterTrial(program))).map(({ id }) => id);
  for (const id of doomed) cache.distrusted.add(id);
  const record = await cache.update(({ programs, backoff, ...rest }) => ({
    ...rest,
    backoff: { ...backoff, waited: backoff.waited + 1 },
    programs: programs.map(afterTrial),
  }));
  for (const id of doomed) cache.distrusted.delete(id);
  warnOfSuspects(agent, tried, record.programs);
  if (isAnswered || !mayLearn(record.backoff) || record.programs.some(isCandidate)) return;
  await learnOnce(agent, cache, { sample, facts, earlier: earlierProgramIn(record.programs, verdicts) }, tried);
}
