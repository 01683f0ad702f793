// Learns a program from a sample and stores it as a candidate, once among all the processes that share the store.
import { clip } from "../../values/text.js";
import type { AgentDefinition } from "../definition.js";
import { afterAttempt, afterNoProgram, mayLearn } from "../programs/backoff.js";
import type { ProgramsRecord } from "../programs/format.js";
import { isCandidate, isLive, newCandidate, retired, type StoredProgram } from "../programs/program.js";
import type { ProgramCache } from "../programs/program-cache.js";
import { type EarlierProgram, learn } from "./learner.js";
import { wordsOfProgram } from "./phrase-evidence.js";
import { type HashedSample, shapeSeenIn } from "./sample.js";

interface LearningExample extends HashedSample {
  /** The programs that could not answer it. */
  readonly tried: readonly StoredProgram[];
  readonly earlier: EarlierProgram | undefined;
}

/** Beyond this many programs, the one that has served least is retired. */
const MAX_LIVE_PROGRAMS = 4;

function withinLimit(programs: readonly StoredProgram[]): readonly StoredProgram[] {
  const live = programs.filter(isLive);
  const [least] = live.length > MAX_LIVE_PROGRAMS ? live.slice(0, -1).sort((a, b) => a.served - b.served) : [];
  return programs.map((program) => (program === least ? retired(program, "Newer programs took its place.") : program));
}

/** Tries to learn a program, and returns the function that applies the outcome to the stored record. */
async function attempt(agent: AgentDefinition, { sample, inputs, answers, earlier }: LearningExample) {
  const schemas = await agent.schemas();
  const learnt = await learn(sample, schemas, agent.task, earlier);
  if ("ending" in learnt) {
    const { ending, reason } = learnt;
    if (ending !== "declined")
      agent.warn("JAZ_AGENT_LEARNING", `could not learn a program, and will try again later: ${reason}`);
    return (record: ProgramsRecord) => ({
      ...record,
      backoff: afterNoProgram(record.backoff, ending, clip(reason, 300)),
    });
  }
  const taskText = [agent.task, schemas.input?.type, schemas.returns?.type].join("\n");
  const { vocabulary, phrases } = await wordsOfProgram(learnt.source, taskText, sample);
  const shape = await shapeSeenIn(sample, learnt.made, vocabulary);
  // A single trial gives a single answer, so with one confirmation the example's answer must count, to show that
  // answers vary.
  const example = { inputs: [inputs], answers: agent.confirmations === 1 ? answers : {}, phrases };
  const candidate = newCandidate({ ...learnt, shape, vocabulary }, example);
  return (record: ProgramsRecord) => ({ ...record, programs: withinLimit([...record.programs, candidate]) });
}

/** Does nothing if another process is learning, or has added a program since `example.tried` was read. */
export async function addProgram(agent: AgentDefinition, cache: ProgramCache, example: LearningExample): Promise<void> {
  const { store, id } = cache.address;
  const wasTried = (program: StoredProgram) =>
    !isCandidate(program) && example.tried.some((one) => one.id === program.id);
  const lock = await store.open(`${id}/learning`);
  if (!lock) return;
  try {
    let isClaimed = false;
    // The attempt is counted first, so that one which kills the process is not made again at once.
    await cache.update((record) => {
      isClaimed = mayLearn(record.backoff) && record.programs.every(wasTried);
      return isClaimed ? { ...record, backoff: afterAttempt(record.backoff) } : record;
    });
    if (isClaimed) await cache.update(await attempt(agent, example));
  } finally {
    await lock.close();
  }
}
