import type { Conversation } from "../conversation/conversation.js";
import type { ConversationMessage } from "../conversation/messages.js";
import { hiddenIn } from "../core/stream.js";
import type { PausedCall } from "../hooks/errors.js";
import type { PropertyFilter } from "../values/preview-context.js";
import { answerPart, isDynamic, type JazUIMessage, outcomeText, shownArgument } from "./ui-parts.js";

type UIPart = JazUIMessage["parts"][number];

function approvalPart(call: PausedCall, hides: PropertyFilter | undefined): UIPart {
  const { callId, name } = call;
  const tool = isDynamic(name) ? { type: "dynamic-tool" as const, toolName: name } : { type: `tool-${name}` as const };
  const { input, isPartial } = shownArgument(call, hides);
  const callProviderMetadata = { jaz: { isPartial } };
  return {
    ...tool,
    toolCallId: callId,
    state: "approval-requested",
    input,
    callProviderMetadata,
    approval: { id: callId },
  };
}

function replyParts(message: ConversationMessage, pending: readonly PausedCall[], hides?: PropertyFilter): UIPart[] {
  const { outcome, value, preview, error } = message;
  if (outcome === "returned") return [answerPart(preview ?? value, hides)];
  if (outcome === "paused") return pending.map((call) => approvalPart(call, hides));
  return [{ type: "data-outcome", data: { outcome, text: outcomeText(outcome, error?.name) } }];
}

/**
 * What is stored of a conversation, as the `messages` that `useChat` starts with: each question, and its answer or the
 * calls that wait for approval. The code and the calls of past replies are not stored.
 */
export async function toUIMessages(chat: Conversation): Promise<JazUIMessage[]> {
  const hides = hiddenIn(chat);
  const messages = await chat.messages();
  const pending = messages.at(-1)?.outcome === "paused" ? await chat.pending() : [];
  return messages.flatMap((message): JazUIMessage[] => [
    { id: message.id, role: "user", parts: [{ type: "text", text: message.text }] },
    { id: `reply-${message.id.slice(0, 200)}`, role: "assistant", parts: replyParts(message, pending, hides) },
  ]);
}
