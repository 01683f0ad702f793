import { UsageError } from "../values/errors.js";
import { checkKeys } from "../values/options.js";

export interface RolloutLabels {
  /** How good the result was. */
  readonly reward?: number | undefined;
  /** Names the attempts whose rewards a trainer compares, such as those at one task. */
  readonly group?: string | undefined;
}

/** The labels that were given to one episode or one invoke. */
export class LabelSource {
  reward: number | undefined;
  group: string | undefined;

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

/** Adds labels that are looked up whenever they are read. `sources` has the nearest first, and the nearest wins. */
export function withLabels<Fields extends { readonly rootId: string }>(
  fields: Fields,
  sources: readonly LabelSource[],
) {
  const rewarded = () => sources.find(({ reward }) => reward !== undefined);
  return {
    ...fields,
    get reward() {
      return rewarded()?.reward;
    },
    get group() {
      return sources.find(({ group }) => group !== undefined)?.group;
    },
    get trajectoryId() {
      return rewarded()?.id ?? fields.rootId;
    },
  };
}
