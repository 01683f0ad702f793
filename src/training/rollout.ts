import type { Message, ModelReply, ReplyTokens } from "../core/model.js";
import type { LabelFields } from "./labels.js";
import type { MessageDiff } from "./message-diff.js";

/** One sampled reply. Only the new part of its prompt is stored, so a rollout grows linearly with its transcript. */
export interface RolloutTurn extends Omit<ReplyTokens, "promptIds"> {
  readonly turn: number;
  /** Whether the prompt began with the previous turn's prompt followed by that turn's sampled ids. */
  readonly continues: boolean;
  /** The rest of the prompt, or all of it if the turn does not continue. */
  readonly addedIds: readonly number[];
  readonly finish: ModelReply["finish"];
}

/** One reply of the model as text. `toTextSamples` gives its prompt in full. */
export interface TextTurn {
  readonly turn: number;
  /** What the model was sent, as changes to the previous turn's prompt followed by that turn's reply. */
  readonly prompt: MessageDiff;
  /** As hooks left it. */
  readonly reply: string;
  readonly finish: ModelReply["finish"];
}

/** Which invoke a rollout or a sample is from, and how it ended. */
interface Origin {
  readonly invokeId: string;
  readonly parentId: string | undefined;
  /** The id of the outermost ancestor that the hook saw, or else `invokeId`. */
  readonly rootId: string;
  /** The invoke's `key` option. */
  readonly key: string | undefined;
  readonly depth: number;
  readonly model: string;
  /** The agent `returned` or `threw`, a limit or signal `aborted` it, or something else `failed`. */
  readonly outcome: "returned" | "threw" | "aborted" | "failed";
  /** The versions of the weights that sampled these tokens, in order of first use. */
  readonly weightVersions: readonly string[];
}

/** A sample has its rollout's labels. Their types are open, because a caller may put others in their place. */
export interface SampleOrigin extends Origin {
  readonly reward?: unknown;
  readonly group?: unknown;
}

export interface Rollout extends Origin, LabelFields {
  /** What the invoke returned. */
  readonly value: unknown;
  readonly error: Error | undefined;
  /** Milliseconds since 1970. */
  readonly startedAt: number;
  readonly endedAt: number;
  /** The last prompt that the model answered, and then its reply. */
  readonly messages: readonly Message[];
  /** What `toTextSamples` reads. It survives JSON, but its form is internal and may change. */
  readonly textTurns: unknown;
  /** Empty if it was recorded with `tokens: false`. */
  readonly turns: readonly RolloutTurn[];
}

export const versionsIn = (turns: readonly RolloutTurn[]): string[] => [
  ...new Set(turns.flatMap(({ weightVersions = [] }) => weightVersions.map(({ version }) => version))),
];

/** The fields that a sample takes from its rollout, with the labels as they are now, if they are valid. */
export function originOf(rollout: Rollout): SampleOrigin {
  const { invokeId, parentId, rootId, key, depth, model, outcome, weightVersions, reward, group } = rollout;
  return {
    ...{ invokeId, parentId, rootId, key, depth, model, outcome, weightVersions },
    ...(Number.isFinite(reward) && { reward }),
    ...(typeof group === "string" && { group }),
  };
}
