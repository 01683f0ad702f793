import type { Message } from "../core/model.js";
import { UsageError } from "../values/errors.js";
import { applyDiff, assistantMessage } from "./message-diff.js";
import { originOf, type Rollout, type SampleOrigin, type TextTurn } from "./rollout.js";

/** One reply to train on, in TRL's conversational prompt-completion form. */
export interface TextSample extends SampleOrigin {
  readonly prompt: Message[];
  readonly completion: [Message];
  readonly turns: number[];
}

/**
 * One sample for each reply, with the messages that the model was sent for it. A reply that is blank or was cut off
 * gives none, because a chat template would close it as if it were complete.
 */
export function toTextSamples(rollout: Rollout): TextSample[] {
  if (!Array.isArray(rollout?.textTurns)) {
    throw new UsageError(
      "toTextSamples takes one rollout with its text, as in recorder.rollouts.flatMap(toTextSamples).",
    );
  }
  const { invokeId } = rollout;
  const textTurns: readonly TextTurn[] = rollout.textTurns;
  const samples: TextSample[] = [];
  let before: Message[] = [];
  for (const { turn, prompt: diff, reply, finish = "stop" } of textTurns) {
    const [prompt, completion] = [applyDiff(before, diff), assistantMessage(reply)];
    before = [...prompt, completion];
    if (finish !== "stop" || reply.trim() === "") continue;
    if (prompt.some(({ images }) => images)) {
      throw new UsageError(
        `Turn ${turn} of invoke ${invokeId} was shown an image, which text cannot hold; leave that rollout out.`,
      );
    }
    samples.push({ ...originOf(rollout), turns: [turn], prompt, completion: [completion] });
  }
  return samples;
}
