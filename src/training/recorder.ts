import { randomUUID } from "node:crypto";
import type { Hook, HookEvent } from "../core/hook.js";
import { checkBoolean } from "../models/options.js";
import { UsageError } from "../values/errors.js";
import { cached } from "../values/once.js";
import { checkKeys } from "../values/options.js";
import { LabelSource, type RolloutLabels } from "./labels.js";
import { RolloutRecording } from "./recording.js";
import type { Rollout } from "./rollout.js";

interface RolloutOptions {
  /** `false` records text alone, from any model. Default: `true`, which withdraws a rollout that lacks token ids. */
  tokens?: boolean;
}

/** One attempt at a task. It is a hook that records as its recorder does, and labels the invokes that are given it. */
type Episode = Hook;

export interface RolloutRecorder extends Hook {
  /** One for each invoke that has ended, children before their parent. The recorder never clears this array. */
  readonly rollouts: Rollout[];
  /** Gives a hook for one attempt: an invoke, a message, or a whole conversation. */
  episode(labels?: RolloutLabels): Episode;
  /**
   * Sets a reward, a group or both, at any time. Sub-invokes that agent code started inherit each label, unless they
   * have a nearer one. Samples that were exported before do not change.
   */
  label(target: Episode | Rollout, labels: RolloutLabels): void;
}

/**
 * Records the messages of each invoke, and the exact tokens that its model read and sampled.
 *
 * @example
 * const recorder = rollouts();
 * const episode = recorder.episode({ group: "primes" });
 * const sum = await invoke({ task: "Sum the primes below 50" }, { model, hooks: [episode] });
 * recorder.label(episode, { reward: sum === 328 ? 1 : 0 });
 */
export function rollouts(options: RolloutOptions = {}): RolloutRecorder {
  checkKeys("rollouts", options, ["tokens"]);
  const { tokens = true } = options;
  checkBoolean("The tokens option of rollouts", tokens);
  const finished: Rollout[] = [];
  const running = new Map<string, RolloutRecording>();
  const labelsOf = new WeakMap<Episode | Rollout, Pick<LabelSource, "set">>();

  function recordingFor(event: HookEvent<"invokeEnter">): RolloutRecording {
    const { invokeId, parentId = "" } = event;
    return cached(running, invokeId, () => new RolloutRecording(event, running.get(parentId), tokens));
  }

  const hook: Hook = {
    name: "rollouts",
    invokeEnter: (event) => void recordingFor(event),
    querySend(event) {
      if (event.side) return undefined;
      running.get(event.invokeId)?.beginQuery(event);
      return { wantsTokens: tokens };
    },
    queryExit(event) {
      if (!event.side) running.get(event.invokeId)?.endQuery(event);
    },
    invokeExit(event) {
      const recording = running.get(event.invokeId);
      running.delete(event.invokeId);
      const rollout = recording?.finish(event);
      if (!recording || !rollout) return;
      labelsOf.set(rollout, recording.labels);
      finished.push(rollout);
    },
  };

  return {
    ...hook,
    rollouts: finished,
    episode(labels = {}) {
      const source = new LabelSource(randomUUID());
      source.set("episode", labels);
      const episode: Episode = { ...hook, invokeEnter: (event) => recordingFor(event).labels.joinEpisode(source) };
      labelsOf.set(episode, source);
      return episode;
    },
    label(target, labels) {
      const source = labelsOf.get(target);
      if (!source) throw new UsageError("label takes an episode or a rollout of this recorder, and not a copy of one.");
      source.set("label", labels);
    },
  };
}
