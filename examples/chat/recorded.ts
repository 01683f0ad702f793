// Stands in for a model when none is set, by playing back recorded.json. The code in the replies really runs.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Model } from "jaz-ts";
import type { ConversationMessage } from "jaz-ts/conversation";

export interface Recording {
  question: string;
  /** The question whose variables this one may use. */
  follows?: string;
  replies: string[];
}

export class NotRecordedError extends Error {}

const recordings: Recording[] = JSON.parse(readFileSync(new URL("recorded.json", import.meta.url), "utf8"));

/** A follow-up is offered only straight after its question, since later replies may reuse the variables' names. */
export function recordedQuestions(messages: readonly ConversationMessage[]): string[] {
  const last = messages.at(-1);
  const canAsk = ({ follows }: Recording) => !follows || (last?.text === follows && last.outcome === "returned");
  return recordings.filter(canAsk).map(({ question }) => question);
}

export const recordedModel: Model = {
  id: "recorded",
  async complete({ messages, onText, signal }) {
    const start = messages.findLastIndex(({ role, content }) => role === "user" && content.includes("<user_message>"));
    const question = [...(messages[start]?.content.matchAll(/<user_message>\n(.*?)\n<\/user_message>/gs) ?? [])].at(-1);
    const turn = messages.slice(start).filter(({ role }) => role === "assistant").length;
    const text = recordings.find((recording) => recording.question === question?.[1])?.replies[turn];
    if (text === undefined) throw new NotRecordedError("No reply to this was recorded. Set JAZ_MODEL to use a model.");
    for (const piece of text.match(/.{1,12}/gsu) ?? []) {
      await sleep(20, undefined, { signal });
      onText?.(piece);
    }
    return { text };
  },
};
