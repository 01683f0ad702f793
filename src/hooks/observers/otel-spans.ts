import type { Attributes } from "@opentelemetry/api";
import type { HookEvent } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import { inspectShort } from "../../values/inspect-short.js";
import { cutMiddle } from "../../values/text.js";
import { langfuseOpening, langfuseSpending } from "./otel-langfuse.js";

export type Opening = HookEvent<"invokeEnter" | "querySend" | "execSend" | "callEnter">;
export type Closing = HookEvent<"invokeExit" | "queryExit" | "execExit" | "callExit">;

interface Dialect {
  /** Whether prompts, code, outputs and values are recorded, and the most of each. */
  readonly content: boolean;
  readonly maxChars: number;
  readonly langfuse: boolean;
}

/** Texts by attribute name. The first is the span's input or output. */
type Content = () => Readonly<Record<string, string | undefined>>;

/** The conventions' names for providers that model ids spell otherwise. */
const PROVIDERS: Readonly<Record<string, string>> = { google: "gcp.gemini", mistral: "mistral_ai", xai: "x_ai" };
const FINISH_REASONS = { stop: "stop", length: "length", filter: "content_filter" };

const cut = (text: string, { maxChars }: Dialect) => cutMiddle(text, maxChars, (count) => `${count} characters cut`);
const inParts = ({ role, content }: Message, dialect: Dialect) => ({
  role,
  parts: [{ type: "text", content: cut(content, dialect) }],
});

function contentAttributes(content: Content, side: "input" | "output", dialect: Dialect): Attributes {
  if (!dialect.content) return {};
  const texts = content();
  return dialect.langfuse ? { ...texts, [`langfuse.observation.${side}`]: Object.values(texts)[0] } : texts;
}

/**
 * The name and the first attributes of a span, by the GenAI semantic conventions where they have any.
 * `isTop` says that none of the hook's own spans is its parent.
 */
export function describeOpening(
  event: Opening,
  dialect: Dialect,
  isTop: boolean,
): { name: string; attributes: Attributes } {
  const [name, own, content] = opening(event, dialect);
  const attributes = {
    "jaz.invoke_id": event.invokeId,
    // Langfuse would take it for a session, of which a trace has only one.
    ...(!dialect.langfuse && { "gen_ai.conversation.id": event.invokeId }),
    "jaz.depth": event.depth,
    ...(event.type !== "invokeEnter" && { "jaz.turn": event.turn }),
    ...(dialect.langfuse && langfuseOpening(event.type, isTop)),
    ...own,
    ...contentAttributes(content, "input", dialect),
  };
  return { name, attributes };
}

function opening(event: Opening, dialect: Dialect): [name: string, Attributes, Content] {
  switch (event.type) {
    case "invokeEnter": {
      const attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "jaz",
        "jaz.key": event.key,
      };
      return ["invoke_agent jaz", attributes, () => ({ "jaz.inputs": inspectShort(event.inputs, dialect.maxChars) })];
    }
    case "querySend": {
      const [provider = "", ...rest] = event.model.id.split("/");
      const model = rest.join("/") || provider;
      const attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": Object.hasOwn(PROVIDERS, provider) ? PROVIDERS[provider] : provider,
        "gen_ai.request.model": model,
        "gen_ai.request.max_tokens": event.maxOutputTokens ?? event.model.maxOutputTokens,
        "jaz.attempt": event.attempt,
        "jaz.side": event.side,
      };
      const messages = () => JSON.stringify(event.messages.map((message) => inParts(message, dialect)));
      return [`chat ${model}`, attributes, () => ({ "gen_ai.input.messages": messages() })];
    }
    case "execSend":
      return ["execute_code", {}, () => ({ "jaz.code": cut(event.code, dialect) })];
    case "callEnter": {
      const attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": event.name,
        "gen_ai.tool.call.id": event.callId,
        "gen_ai.tool.type": "function",
      };
      const content = () => ({ "gen_ai.tool.call.arguments": inspectShort(event.argument, dialect.maxChars) });
      return [`execute_tool ${event.name}`, attributes, content];
    }
  }
}

export function describeClosing(event: Closing, dialect: Dialect): Attributes {
  const [own, content] = closing(event, dialect);
  const spending = dialect.langfuse && event.type === "queryExit" && langfuseSpending(event);
  return { "jaz.outcome": event.outcome, ...own, ...spending, ...contentAttributes(content, "output", dialect) };
}

function closing(event: Closing, dialect: Dialect): [Attributes, Content] {
  if (event.type === "queryExit") return replyOf(event, dialect);
  const { result } = event;
  const value = () => (result?.kind === "return" ? inspectShort(result.value, dialect.maxChars) : undefined);
  if (event.type === "execExit")
    return [{}, () => ({ "jaz.output": cut(event.output, dialect), "jaz.result": value() })];
  return [{}, () => ({ [event.type === "callExit" ? "gen_ai.tool.call.result" : "jaz.result"]: value() })];
}

function replyOf({ original: reply, sent }: HookEvent<"queryExit">, dialect: Dialect): [Attributes, Content] {
  if (!reply) return [{}, () => ({})];
  // A supplied reply used nothing, whatever it says of itself.
  const { usage, costUsd } = sent ? reply : {};
  const reason = FINISH_REASONS[reply.finish ?? "stop"];
  const attributes = {
    "gen_ai.response.finish_reasons": [reason],
    "gen_ai.usage.input_tokens": usage?.inputTokens,
    "gen_ai.usage.output_tokens": usage?.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage?.cachedTokens,
    "gen_ai.usage.cache_write.input_tokens": usage?.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": usage?.reasoningTokens,
    "jaz.request_id": reply.requestId,
    "jaz.cost_usd": costUsd,
    "jaz.supplied": !sent,
  };
  const message = () => ({ ...inParts({ role: "assistant", content: reply.text }, dialect), finish_reason: reason });
  return [attributes, () => ({ "gen_ai.output.messages": JSON.stringify([message()]) })];
}
