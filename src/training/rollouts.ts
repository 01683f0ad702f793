import type { Hook, HookEvent } from "../core/hook.js";
import type { ModelReply, ReplyTokens } from "../core/model.js";
import { UsageError } from "../values/errors.js";

/** One sampled reply. Only the new part of its prompt is stored, so a rollout grows linearly with its transcript. */
export interface RolloutTurn extends Omit<ReplyTokens, "promptIds"> {
  readonly turn: number;
  /** Whether the prompt began with the previous turn's prompt followed by that turn's sampled ids. */
  readonly continues: boolean;
  /** The rest of the prompt, or all of it if the turn does not continue. */
  readonly addedIds: readonly number[];
  readonly finish: ModelReply["finish"];
}

/** Which invoke some tokens are from, and how it ended. */
export interface Origin {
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

export interface Rollout extends Origin {
  /** What the invoke returned. */
  readonly value: unknown;
  readonly error: Error | undefined;
  /** Milliseconds since 1970. */
  readonly startedAt: number;
  readonly endedAt: number;
  readonly turns: readonly RolloutTurn[];
}

export interface RolloutRecorder extends Hook {
  /** One for each invoke that has ended, children before their parent. The recorder never clears this array. */
  readonly rollouts: Rollout[];
}

interface RolloutRecording {
  readonly rootId: string;
  readonly startedAt: number;
  /** Undefined once a reply without valid tokens has made the rollout unusable. */
  turns: RolloutTurn[] | undefined;
  last?: ReplyTokens;
  model?: string;
}

/** Records the exact tokens of each invoke, from a model that gives them. */
export function rollouts(...unused: never[]): RolloutRecorder {
  if (unused.length > 0) throw new UsageError("rollouts takes no options.");
  const finished: Rollout[] = [];
  const running = new Map<string, RolloutRecording>();
  return {
    name: "rollouts",
    rollouts: finished,
    invokeEnter({ invokeId, parentId = "", time }) {
      running.set(invokeId, { rootId: running.get(parentId)?.rootId ?? invokeId, startedAt: time, turns: [] });
    },
    queryExit(event) {
      const recording = running.get(event.invokeId);
      const reply = event.result ?? event.original;
      if (!recording?.turns || !reply || event.side) return;
      const { tokens, finish } = reply;
      if (!hasValidTokens(tokens)) {
        recording.turns = recording.last = undefined;
        return warnWithdrawn(event, reply);
      }
      recording.turns.push({ turn: event.turn, finish, ...turnTokens(recording.last, tokens) });
      Object.assign(recording, { last: tokens, model: event.model.id });
    },
    invokeExit({ invokeId, parentId, key, depth, time, outcome, result, error }) {
      const { rootId = "", startedAt = time, turns, model } = running.get(invokeId) ?? {};
      running.delete(invokeId);
      if (!turns || model === undefined) return;
      const returned = result?.kind === "return";
      finished.push({
        ...{ invokeId, parentId, rootId, key, depth, model, startedAt, endedAt: time, turns },
        outcome: outcome !== "completed" ? outcome : returned ? "returned" : "threw",
        value: returned ? result.value : undefined,
        error: returned ? undefined : (error ?? result?.error),
        weightVersions: versionsIn(turns),
      });
    },
  };
}

export const versionsIn = (turns: readonly RolloutTurn[]): string[] => [
  ...new Set(turns.flatMap(({ weightVersions = [] }) => weightVersions.map(({ version }) => version))),
];

const isListOf = (list: unknown, isValid: (item: unknown) => boolean) => Array.isArray(list) && list.every(isValid);

function hasValidTokens(tokens: ReplyTokens | undefined): tokens is ReplyTokens {
  if (!tokens || !isListOf(tokens.promptIds, Number.isInteger) || !isListOf(tokens.sampledIds, Number.isInteger))
    return false;
  return isListOf(tokens.logprobs, Number.isFinite) && tokens.logprobs.length === tokens.sampledIds.length;
}

/** Compares token ids rather than messages, so that no edit of the history goes unnoticed. */
function turnTokens(last: ReplyTokens | undefined, { promptIds, sampledIds, logprobs, weightVersions }: ReplyTokens) {
  const before = last?.promptIds.concat(last.sampledIds);
  const continues = before?.every((id, index) => promptIds[index] === id) ?? false;
  const addedIds = promptIds.slice(continues ? before?.length : 0);
  return { continues, addedIds, sampledIds: [...sampledIds], logprobs: [...logprobs], weightVersions };
}

function warnWithdrawn({ invokeId, turn, model, sent, original }: HookEvent<"queryExit">, reply: ModelReply): void {
  let why = `${model.id} gives no token ids; use a local, sglang or vllm model`;
  if (!sent) why = "a hook, such as a replay, supplied the reply without token ids";
  else if (reply.tokens) why = `${model.id} did not give whole ids, and a logprob for each sampled one`;
  else if (original?.tokens) why = "a hook replaced the reply with one that has no token ids";
  process.emitWarning(
    `The rollout of invoke ${invokeId} is withdrawn, because in turn ${turn} ${why}.`,
    "RolloutWarning",
  );
}
