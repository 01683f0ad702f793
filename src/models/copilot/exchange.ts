import type { ModelReply } from "../../core/model.js";
import { BrokenReply } from "../failure.js";
import { httpError, retryableFailure, STATUS_BY_ERROR_TYPE } from "./errors.js";
import type { CopilotSession, CopilotUsage } from "./sdk.js";

/** Usage comes in billionths of an AI credit, and a credit is a cent. */
const NANO_CREDITS_PER_USD = 1e11;

/** One message of a reply. A model that reasons between its messages writes several in one call. */
interface AssistantMessage {
  readonly content: string;
  readonly phase?: string;
  /** The index of the model call that wrote this message. Copilot may make several calls for one prompt. */
  readonly call: number;
}

interface ReplyListeners {
  readonly onText?: (delta: string) => void;
  onProgress(): void;
}

/** Sends one prompt, and resolves with the reply once the session is idle again. */
export function exchange(
  session: CopilotSession,
  prompt: string,
  { onText, onProgress }: ReplyListeners,
): Promise<ModelReply> {
  const calls: CopilotUsage[] = [];
  const messages: AssistantMessage[] = [];
  let stopListening = () => {};
  return new Promise<ModelReply>((resolve, reject) => {
    stopListening = session.on(({ type, data }) => {
      if (type.startsWith("assistant.")) onProgress();
      if (type === "assistant.message_delta") onText?.(data.deltaContent);
      else if (type === "assistant.message") messages.push({ ...data, call: calls.length });
      else if (type === "assistant.usage") calls.push(data);
      else if (type === "session.idle") {
        if (data.aborted) reject(new BrokenReply());
        else resolve(toReply(messages, calls));
      } else if (type === "session.compaction_start" || type === "session.truncation") {
        // The model's history would then differ from the one that hooks and the journal see.
        reject(httpError("Copilot began to shorten the history", 413));
      } else if (type === "model.call_failure") {
        const error = retryableFailure(data);
        if (error) reject(error);
      } else if (type === "session.error") {
        // Copilot calls an empty reply an error. Return it anyway: it was paid for, and the protocol handles it.
        const empty = calls.length > 0 && messages.at(-1)?.content === "" && data.statusCode === undefined;
        if (!empty) reject(httpError(data.message, STATUS_BY_ERROR_TYPE.get(data.errorType) ?? data.statusCode));
      }
    });
    session.send({ prompt }).catch(reject);
  }).finally(() => stopListening());
}

/** The text of the last call that wrote any, without the commentary that some models put before their answer. */
function textOf(messages: readonly AssistantMessage[]): string {
  const last = messages.findLast(({ content }) => content !== "");
  const answer = messages.filter(({ call, phase }) => call === last?.call && phase === last.phase);
  const texts = answer.map(({ content }) => content);
  // A model with phases sometimes gives a message twice, and its code must not run twice.
  return (last?.phase ? [...new Set(texts)] : texts).join("");
}

/** Copilot continues a truncated reply but keeps only its last part, so any truncated call makes it `"length"`. */
function toReply(messages: readonly AssistantMessage[], calls: readonly CopilotUsage[]): ModelReply {
  const total = (count: (call: CopilotUsage) => number | undefined) =>
    calls.length === 0 || calls.some((call) => count(call) === undefined)
      ? undefined
      : calls.reduce((sum, call) => sum + (count(call) as number), 0);
  const [inputTokens, outputTokens] = [total((call) => call.inputTokens), total((call) => call.outputTokens)];
  const cachedTokens = total((call) => call.cacheReadTokens);
  const cacheWriteTokens = total((call) => call.cacheWriteTokens);
  const reasoningTokens = total((call) => call.reasoningTokens);
  const credits = total((call) => call.copilotUsage?.totalNanoAiu);
  const filtered = calls.some((call) => call.contentFilterTriggered || call.finishReason === "content_filter");
  const truncated = calls.some(({ finishReason }) => finishReason === "length");
  return {
    text: textOf(messages),
    finish: filtered ? "filter" : truncated ? "length" : "stop",
    usage:
      inputTokens && outputTokens !== undefined
        ? { inputTokens, outputTokens, cachedTokens, cacheWriteTokens, ...(reasoningTokens ? { reasoningTokens } : {}) }
        : undefined,
    costUsd: credits === undefined ? undefined : credits / NANO_CREDITS_PER_USD,
  };
}
