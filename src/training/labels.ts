import { UsageError } from "../values/errors.js";
import { checkKeys } from "../values/options.js";

export interface RolloutLabels {
  /** How good the result was. */
  readonly reward?: number | undefined;
  /** Names the attempts whose rewards a trainer compares, such as those at one task. */
  readonly group?: string | undefined;
}

/** The fields of a rollout that reflect later calls of `recorder.label`. On a copy of the rollout they are fixed. */
export interface LabelFields {
  /** Assigning to it changes this rollout alone. `recorder.label` also reaches its sub-invokes. */
  reward?: number | undefined;
  group?: string | undefined;
  /** Shared by the rollouts that have their reward from one episode or invoke. */
  readonly trajectoryId: string;
  /** False if an invoke of its trajectory is still running, or had its rollout withdrawn. */
  readonly isTrajectoryComplete: boolean;
}

/** The labels that were given to one episode or one invoke. */
export class LabelSource {
  reward: number | undefined;
  group: string | undefined;
  /** The invokes that it covers and that have no rollout, because they are still running or were withdrawn. */
  readonly unrecorded = new Set<InvokeLabels>();

  constructor(readonly id: string) {}

  /** Changes the labels that are named, or none if one is invalid. */
  set(owner: string, labels: RolloutLabels): void {
    checkKeys(owner, labels, ["reward", "group"]);
    const { reward = this.reward, group = this.group } = labels;
    // An explicit undefined is refused too, since it is usually a checker that returned nothing.
    if ("reward" in labels && !Number.isFinite(labels.reward)) {
      throw new UsageError(`A reward must be a finite number, not ${shown(labels.reward)}.`);
    }
    if ("group" in labels && (typeof labels.group !== "string" || labels.group === "")) {
      throw new UsageError(`A group must be a string that is not empty, not ${shown(labels.group)}.`);
    }
    this.reward = reward;
    this.group = group;
  }
}

function shown(value: unknown): string {
  if (value instanceof Promise) return "a promise; await it";
  if (typeof value === "string") return JSON.stringify(value);
  return Object(value) === value ? `a value of type ${typeof value}` : String(value);
}

/** Where one invoke takes its labels from. They are looked up whenever they are read. */
export class InvokeLabels {
  readonly #own: LabelSource;
  /** Its own labels, then those of its episodes and ancestors from the inside out. The nearest wins. */
  readonly #sources: LabelSource[];
  /** Every episode among its hooks, including those that do not cover it. */
  readonly #episodes: Set<LabelSource>;
  /** The nearest invoke, itself included, that agent code did not start. */
  readonly #topId: string;
  /** What was assigned to the rollout's fields. As on a plain object, it is neither checked nor inherited. */
  readonly #assigned: Record<string, unknown> = {};

  constructor(invokeId: string, parent: InvokeLabels | undefined, isByAgent: boolean) {
    // An invoke that the host starts, such as a judge in a tool, is part of the environment and not of the attempt.
    const delegator = isByAgent ? parent : undefined;
    this.#own = new LabelSource(invokeId);
    this.#sources = [this.#own, ...(delegator ? delegator.#sources : [])];
    this.#episodes = new Set(parent ? parent.#episodes : []);
    this.#topId = delegator ? delegator.#topId : invokeId;
    for (const source of this.#sources) source.unrecorded.add(this);
  }

  /** Hooks run from the outermost inwards, so each new episode is nearer than those before it. */
  joinEpisode(episode: LabelSource): void {
    if (this.#episodes.has(episode)) return;
    this.#episodes.add(episode);
    this.#sources.splice(1, 0, episode);
    episode.unrecorded.add(this);
  }

  set(owner: string, labels: RolloutLabels): void {
    this.#own.set(owner, labels);
    for (const name of Object.keys(labels)) delete this.#assigned[name];
  }

  /** The invoke has ended, and nothing that a model wrote in it is lost. */
  markRecorded(): void {
    for (const source of this.#sources) source.unrecorded.delete(this);
  }

  addTo<Fields extends object>(fields: Fields): Fields & LabelFields {
    const readers: Record<keyof LabelFields, () => unknown> = {
      reward: () => this.#rewarded()?.reward,
      group: () => this.#sources.find(({ group }) => group !== undefined)?.group,
      trajectoryId: () => this.#trajectoryId(),
      isTrajectoryComplete: () => this.#isTrajectoryComplete(),
    };
    for (const [name, read] of Object.entries(readers)) {
      Object.defineProperty(fields, name, {
        enumerable: true,
        configurable: true,
        get: () => (name in this.#assigned ? this.#assigned[name] : read()),
        set: (value: unknown) => {
          this.#assigned[name] = value;
        },
      });
    }
    return fields as Fields & LabelFields;
  }

  #rewarded(): LabelSource | undefined {
    return this.#sources.find(({ reward }) => reward !== undefined);
  }

  #trajectoryId(): string {
    return this.#rewarded()?.id ?? this.#topId;
  }

  #isTrajectoryComplete(): boolean {
    const id = this.#trajectoryId();
    const unrecorded = this.#sources.find((source) => source.id === id)?.unrecorded ?? [];
    return [...unrecorded].every((other) => other.#trajectoryId() !== id);
  }
}
