import { createMeter, type Meter, type Turn } from "./meter.js";
import type { ReplyCache } from "./replies.js";
import type { Attempt, Runtime } from "./runtimes/runtime.js";
import type { Episode, SuiteTask, Verdict } from "./suite.js";
import { checkEpisode, verdictOf } from "./suite-checks.js";

export interface Result extends Attempt, Verdict {
  readonly id: string;
  readonly kind: string;
  readonly passed: boolean;
  readonly seconds: number;
  readonly turns: readonly Turn[];
}

/** A runtime may take an error in the suite's `answered` for the agent's, so it is kept and thrown afterwards. */
async function attemptOf(runtime: Runtime, episode: Episode, meter: Meter): Promise<Attempt> {
  const errors: unknown[] = [];
  async function answered(index: number): Promise<boolean> {
    try {
      return (await episode.answered?.(index)) !== false;
    } catch (error) {
      errors.push(error);
      throw error;
    }
  }
  const ended = await runtime.attempt({ ...episode, answered }, meter);
  if (errors.length > 0) throw errors[0];
  return meter.signal.aborted ? { stop: meter.signal.reason, subInvokes: ended.subInvokes } : ended;
}

/** Rejects if the server or the suite failed, which says nothing about the agent. */
export async function score(runtime: Runtime, task: SuiteTask, cache?: ReplyCache): Promise<Result> {
  const [episode, meter, start] = [await task.start(), createMeter(runtime.limits, cache), performance.now()];
  try {
    checkEpisode(episode);
    const [attempt, { turns }] = [await attemptOf(runtime, episode, meter), meter];
    const verdict = attempt.stop && !episode.needsNoValue ? {} : verdictOf(await episode.check(attempt.value, attempt));
    const own = episode.needsNoValue && !verdict.fault ? undefined : (attempt.stop ?? verdict.fault);
    const fault = own ?? (turns.length < (episode.minTurns ?? 0) ? "too few turns" : undefined);
    const seconds = Math.round((performance.now() - start) / 100) / 10;
    return { id: task.id, kind: task.kind, passed: !fault, ...verdict, fault, seconds, ...attempt, turns };
  } finally {
    await episode?.close?.();
  }
}
