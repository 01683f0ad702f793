import { shareErrorClasses } from "../values/error-classes.js";
import { JazError, UsageError } from "../values/errors.js";
import { originOf, type Rollout, type RolloutTurn, type SampleOrigin, versionsIn } from "./rollout.js";

/** One sequence to train on. `lossMask` and `logprobs` have an entry for each id. */
export interface Sample extends SampleOrigin {
  readonly ids: number[];
  /** 1 for an id that was sampled in one of `turns`, and 0 for context. */
  readonly lossMask: number[];
  /** 0 wherever `lossMask` is 0. Empty if the model gave none, which local, SGLang and vLLM models always give. */
  readonly logprobs: number[];
  readonly turns: number[];
}

/** The history was edited between two turns, so no single sequence holds what the model read in both. */
export class NonMonotoneRolloutError extends JazError {
  override name = "NonMonotoneRolloutError";
}

shareErrorClasses({ NonMonotoneRolloutError });

/** The whole rollout as one sequence. */
export function toFlat(rollout: Rollout): Sample {
  const [first, second] = runsIn(rollout);
  if (first && !second) return sampleOf(rollout, [], first);
  throw new NonMonotoneRolloutError(
    `The prompt of turn ${second?.[0]?.turn} of invoke ${rollout.invokeId} does not continue the turn before it, ` +
      "as after a compaction or a warning for one query; use toPieces or toTurns.",
  );
}

/** Splits the rollout into sequences only where the history was edited. Each reply is trained on once. */
export function toPieces(rollout: Rollout): Sample[] {
  return runsIn(rollout).map((run) => sampleOf(rollout, [], run));
}

/** One sequence for each turn: its whole prompt, and then its reply. */
export function toTurns(rollout: Rollout): Sample[] {
  return runsIn(rollout).flatMap((run) => run.map((turn, index) => sampleOf(rollout, run.slice(0, index), [turn])));
}

/** Groups the turns into runs, in which each turn continues the one before. */
function runsIn(rollout: Rollout): RolloutTurn[][] {
  if (rollout?.turns?.length === 0 && Array.isArray(rollout.textTurns)) {
    throw new UsageError(
      `The rollout of invoke ${rollout.invokeId} was recorded with tokens: false, so it has no ids; use toTextSamples.`,
    );
  }
  if (!Array.isArray(rollout?.turns) || typeof rollout.turns[0] !== "object") {
    throw new UsageError("An export takes one rollout, as in recorder.rollouts.flatMap(toPieces).");
  }
  const runs: RolloutTurn[][] = [];
  for (const turn of rollout.turns) {
    if (!turn.continues || runs.length === 0) runs.push([]);
    runs.at(-1)?.push(turn);
  }
  return runs;
}

function sampleOf(rollout: Rollout, context: readonly RolloutTurn[], trained: readonly RolloutTurn[]): Sample {
  const [ids, lossMask, logprobs]: [number[], number[], number[]] = [[], [], []];
  const add = (added: readonly number[], sampledLogprobs?: readonly number[]) => {
    for (const [index, id] of added.entries()) {
      ids.push(id);
      lossMask.push(sampledLogprobs ? 1 : 0);
      logprobs.push(sampledLogprobs?.[index] ?? 0);
    }
  };
  for (const [index, turn] of [...context, ...trained].entries()) {
    add(turn.addedIds);
    add(turn.sampledIds, index < context.length ? undefined : turn.logprobs);
  }
  const hasLogprobs = trained.every((turn) => turn.logprobs.length === turn.sampledIds.length);
  return {
    ...originOf(rollout),
    weightVersions: versionsIn(trained),
    turns: trained.map(({ turn }) => turn),
    ids,
    lossMask,
    logprobs: hasLogprobs ? logprobs : [],
  };
}
