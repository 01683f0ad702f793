import { isDeepStrictEqual } from "node:util";
import type { Checkpoint } from "../../core/checkpoint.js";
import type { CheckpointDelta } from "../storage/checkpoints.js";

function commonLength(before: readonly unknown[], now: readonly unknown[]): number {
  const changed = now.findIndex((item, at) => item !== before[at] && !isDeepStrictEqual(item, before[at]));
  return changed < 0 ? now.length : changed;
}

export function deltaOf(before: Checkpoint, now: Checkpoint): CheckpointDelta {
  const keptMessages = commonLength(before.messages, now.messages);
  const keptHistory = commonLength(before.history, now.history);
  return {
    ...now,
    ...{ keptMessages, messages: now.messages.slice(keptMessages) },
    ...{ keptHistory, history: now.history.slice(keptHistory) },
    variables: isDeepStrictEqual(before.variables, now.variables) ? undefined : now.variables,
  };
}

export const applyDelta = (
  before: Checkpoint,
  { keptMessages, keptHistory, ...delta }: CheckpointDelta,
): Checkpoint => ({
  ...delta,
  messages: [...before.messages.slice(0, keptMessages), ...delta.messages],
  history: [...before.history.slice(0, keptHistory), ...delta.history],
  variables: delta.variables ?? before.variables,
});
