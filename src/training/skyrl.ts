import { UsageError } from "../values/errors.js";
import { cached } from "../values/once.js";
import type { Rollout } from "./rollout.js";
import { toPieces } from "./samples.js";

/** SkyRL's `GeneratorOutput` for step-wise training, as JSON. Each list has one entry for each sequence. */
interface SkyRlBatch {
  readonly prompt_token_ids: number[][];
  /** From the first sampled id on, with the observations between replies. */
  readonly response_ids: number[][];
  readonly loss_masks: number[][];
  /** Null unless every sequence has them. */
  readonly rollout_logprobs: number[][] | null;
  readonly rewards: number[];
  readonly stop_reasons: string[];
  /** The arguments of SkyRL's `TrajectoryID`: the group, and the number of the attempt within it. */
  readonly trajectory_ids: { readonly instance_id: string; readonly repetition_id: number }[];
  readonly is_last_step: boolean[];
  readonly rollout_metrics: null;
}

type LabelledRollout = Rollout & { readonly reward: number; readonly group: string };

/**
 * A batch for SkyRL's trainer. The pieces of all rollouts with one `trajectoryId` are the steps of one trajectory, so an
 * attempt counts once in its group's baseline, however many sub-invokes, messages or compactions it had.
 */
export function toSkyRl(rollouts: readonly Rollout[]): SkyRlBatch {
  checkBatch(rollouts);
  // SkyRL needs the steps of a trajectory to be adjacent, and the trajectories of a group too.
  const steps = groupedBy(rollouts, ({ group }) => group).flatMap((inGroup) =>
    groupedBy(inGroup, ({ trajectoryId }) => trajectoryId).flatMap(stepsOfTrajectory),
  );
  return {
    prompt_token_ids: steps.map(({ promptIds }) => promptIds),
    response_ids: steps.map(({ responseIds }) => responseIds),
    loss_masks: steps.map(({ lossMask }) => lossMask),
    rollout_logprobs: steps.every(({ logprobs }) => logprobs.length > 0) ? steps.map(({ logprobs }) => logprobs) : null,
    rewards: steps.map(({ reward }) => reward),
    stop_reasons: steps.map(({ finish }) => finish),
    trajectory_ids: steps.map(({ trajectory }) => trajectory),
    is_last_step: steps.map(({ isLast }) => isLast),
    rollout_metrics: null,
  };
}

function checkBatch(rollouts: readonly Rollout[]): asserts rollouts is readonly LabelledRollout[] {
  if (!Array.isArray(rollouts) || !rollouts.every((rollout) => typeof rollout?.trajectoryId === "string")) {
    throw new UsageError("toSkyRl takes a list of rollouts, as in toSkyRl(recorder.rollouts).");
  }
  if (rollouts.length === 0) throw new UsageError("toSkyRl was given no rollouts; look for a RolloutWarning.");
  for (const { invokeId, parentId, reward, group, isTrajectoryComplete } of rollouts) {
    if (!Number.isFinite(reward) || typeof group !== "string") {
      const missing = Number.isFinite(reward) ? "group that is a string" : "reward that is a finite number";
      const or = parentId === undefined ? "" : ", or leave it out if a tool or a hook started it, as for a judge";
      throw new UsageError(
        `The rollout of invoke ${invokeId} has no ${missing}; give it one with recorder.label${or}.`,
      );
    }
    if (!isTrajectoryComplete) {
      throw new UsageError(
        `The rollout of invoke ${invokeId} is only part of its attempt, of which another invoke is still running or ` +
          "was withdrawn; wait for it, or keep only the rollouts that have isTrajectoryComplete.",
      );
    }
  }
  const models = new Set(rollouts.map(({ model }) => model));
  if (models.size > 1) {
    const names = [...models].join(" and ");
    throw new UsageError(`A batch trains one model, but these rollouts are from ${names}; filter them by model.`);
  }
}

function groupedBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) cached(groups, keyOf(item), () => []).push(item);
  return [...groups.values()];
}

function stepsOfTrajectory(rollouts: readonly LabelledRollout[], repetition: number) {
  const { group, reward, trajectoryId } = rollouts[0] as LabelledRollout;
  if (rollouts.some((rollout) => rollout.reward !== reward)) {
    throw new UsageError(
      `The rollouts of trajectory ${trajectoryId} differ in reward, and SkyRL would use only the last; ` +
        "set rewards with recorder.label, not by assignment or on copies.",
    );
  }
  const trajectory = { instance_id: group, repetition_id: repetition };
  const steps = rollouts.flatMap(stepsOfRollout);
  return steps.map((step, at) => ({ ...step, reward, trajectory, isLast: at === steps.length - 1 }));
}

function stepsOfRollout(rollout: Rollout) {
  return toPieces(rollout).flatMap(({ ids, lossMask, logprobs, turns }) => {
    const start = lossMask.indexOf(1);
    // SkyRL puts the reward on the last id of a response, so it cannot take an empty one.
    if (start < 0) return [];
    return {
      promptIds: ids.slice(0, start),
      responseIds: ids.slice(start),
      lossMask: lossMask.slice(start),
      logprobs: logprobs.slice(start),
      finish: rollout.turns.find(({ turn }) => turn === turns.at(-1))?.finish ?? "stop",
    };
  });
}
