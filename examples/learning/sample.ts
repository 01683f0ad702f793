import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Model } from "jaz-ts";
import { rollouts, type Sample, toPieces } from "jaz-ts/training";
import { jazTs } from "../../evals/runtimes/jaz-ts.js";
import { score } from "../../evals/score.js";
import { type Instance, trainingInstances } from "../../evals/tasks/index.js";
import { VARIANTS } from "../../evals/variants.js";

/** A short prompt and one short reply, for sampling and for both measurements, are what make this fit a CPU. */
export const SETTING = { prompt: VARIANTS.minimal, limits: { turns: 1, calls: 1 } };
export const MAX_OUTPUT_TOKENS = 48;
const TRIES = 4;

/** Recovering from an error takes a second turn. */
export const withinReach = ({ level, kind }: Instance): boolean => level === "easy" && kind !== "recovery";

export interface Round {
  seconds: number;
  /** How many rollouts were sampled. */
  sampled: number;
  kept: (Sample & { task: string })[];
}

/** Tries a fresh instance of each development family. */
async function sampleRound(model: Model, number: number): Promise<Round> {
  const [recorder, start] = [rollouts(), performance.now()];
  const runtime = jazTs({ ...SETTING, name: "sampling", model, hooks: [recorder] });
  const round: Round = { seconds: 0, sampled: 0, kept: [] };
  for (const task of trainingInstances(number).filter(withinReach)) {
    // Tries in a row reuse the whole prompt. Stopping at the first pass keeps easy tasks from swamping the rest.
    for (let tries = 0, passed = false; tries < TRIES && !passed; tries++, round.sampled++) {
      ({ passed } = await score(runtime, task));
      const pieces = recorder.rollouts.splice(0).flatMap(toPieces);
      if (passed) round.kept.push(...pieces.map((piece) => ({ ...piece, task: task.id })));
    }
  }
  return { ...round, seconds: (performance.now() - start) / 1_000 };
}

/** Samples whole rounds until `minutes` are spent, counting the rounds that an earlier run saved. */
export async function sampleRounds(model: Model, folder: string, minutes: number): Promise<Round> {
  const total: Round = { seconds: 0, sampled: 0, kept: [] };
  mkdirSync(folder, { recursive: true });
  for (let number = 0; total.seconds < minutes * 60; number++) {
    const path = join(folder, `${number}.json`);
    if (!existsSync(path)) {
      writeFileSync(`${path}.part`, JSON.stringify(await sampleRound(model, number)));
      renameSync(`${path}.part`, path);
    }
    const round: Round = JSON.parse(readFileSync(path, "utf8"));
    total.seconds += round.seconds;
    total.sampled += round.sampled;
    total.kept.push(...round.kept);
    console.error(`Round ${number}: kept ${total.kept.length} of ${total.sampled} in ${total.seconds.toFixed(0)} s`);
  }
  return total;
}
