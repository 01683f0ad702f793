import type { Attributes } from "@opentelemetry/api";
import type { HookEvent } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import { inspectShort } from "../../values/inspect-short.js";
import { cutMiddle } from "../../values/text.js";
import { langfuseProgramAttributes, langfuseStartAttributes, langfuseUsageAttributes } from "./otel-langfuse.js";
import type { ProgramUse } from "./program-use.js";

export type SpanStartEvent = HookEvent<"invokeEnter" | "querySend" | "execSend" | "callEnter">;
export type SpanEndEvent = HookEvent<"invokeExit" | "queryExit" | "execExit" | "callExit">;

interface SpanFormat {
  /** Whether prompts, code, outputs and values are recorded, each up to `maxChars`. */
  readonly content: boolean;
  readonly maxChars: number;
  readonly langfuse: boolean;
}

/** Returns texts by attribute name. The first text is the span's input or output. */
type SpanContent = () => Readonly<Record<string, string | undefined>>;

/** The GenAI conventions' names for providers, where they differ from those in model ids. */
const PROVIDERS: Readonly<Record<string, string>> = { google: "gcp.gemini", mistral: "mistral_ai", xai: "x_ai" };
const FINISH_REASONS = { stop: "stop", length: "length", filter: "content_filter" };

const cut = (text: string, { maxChars }: SpanFormat) => cutMiddle(text, maxChars);
const withParts = ({ role, content }: Message, format: SpanFormat) => ({
  role,
  parts: [{ type: "text", content: cut(content, format) }],
});

function contentAttributes(content: SpanContent, side: "input" | "output", format: SpanFormat): Attributes {
  if (!format.content) return {};
  const texts = content();
  return format.langfuse ? { ...texts, [`langfuse.observation.${side}`]: Object.values(texts)[0] } : texts;
}

/**
 * The name and initial attributes of a span, following the GenAI semantic conventions where they apply. `isRoot` means
 * that the span's parent is not one of this hook's spans.
 */
export function describeStart(
  event: SpanStartEvent,
  format: SpanFormat,
  isRoot: boolean,
): { name: string; attributes: Attributes } {
  const [name, specific, content] = startDetails(event, format);
  const attributes = {
    "jaz.invoke_id": event.invokeId,
    // Langfuse would treat a conversation id as a session id, and a trace can have only one of those.
    ...(!format.langfuse && { "gen_ai.conversation.id": event.invokeId }),
    "jaz.depth": event.depth,
    ...(event.type !== "invokeEnter" && { "jaz.turn": event.turn }),
    ...(format.langfuse && langfuseStartAttributes(event.type, isRoot)),
    ...specific,
    ...contentAttributes(content, "input", format),
  };
  return { name, attributes };
}

function startDetails(event: SpanStartEvent, format: SpanFormat): [name: string, Attributes, SpanContent] {
  switch (event.type) {
    case "invokeEnter": {
      const attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "jaz",
        "jaz.key": event.key,
      };
      return ["invoke_agent jaz", attributes, () => ({ "jaz.inputs": inspectShort(event.inputs, format.maxChars) })];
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
      const messages = () => JSON.stringify(event.messages.map((message) => withParts(message, format)));
      return [`chat ${model}`, attributes, () => ({ "gen_ai.input.messages": messages() })];
    }
    case "execSend":
      return ["execute_code", {}, () => ({ "jaz.code": cut(event.code, format) })];
    case "callEnter": {
      const attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": event.name,
        "gen_ai.tool.call.id": event.callId,
        "gen_ai.tool.type": "function",
      };
      const content = () => ({ "gen_ai.tool.call.arguments": inspectShort(event.argument, format.maxChars) });
      return [`execute_tool ${event.name}`, attributes, content];
    }
  }
}

export function describeEnd(event: SpanEndEvent, format: SpanFormat): Attributes {
  const [specific, content] = endDetails(event, format);
  const usage = format.langfuse && event.type === "queryExit" && langfuseUsageAttributes(event);
  return { "jaz.outcome": event.outcome, ...specific, ...usage, ...contentAttributes(content, "output", format) };
}

export const describeProgram = (use: ProgramUse, format: SpanFormat): Attributes => ({
  "jaz.program.id": use.id,
  "jaz.program.outcome": use.outcome,
  ...(format.langfuse && langfuseProgramAttributes(use)),
});

function endDetails(event: SpanEndEvent, format: SpanFormat): [Attributes, SpanContent] {
  if (event.type === "queryExit") return replyDetails(event, format);
  const { result } = event;
  const value = () => (result?.kind === "return" ? inspectShort(result.value, format.maxChars) : undefined);
  if (event.type === "execExit")
    return [{}, () => ({ "jaz.output": cut(event.output, format), "jaz.result": value() })];
  return [{}, () => ({ [event.type === "callExit" ? "gen_ai.tool.call.result" : "jaz.result"]: value() })];
}

function replyDetails(event: HookEvent<"queryExit">, format: SpanFormat): [Attributes, SpanContent] {
  const { original: reply, sent } = event;
  if (!reply) return [{}, () => ({})];
  // A reply that a hook supplied cost nothing, whatever usage it carries.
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
  const message = () => ({ ...withParts({ role: "assistant", content: reply.text }, format), finish_reason: reason });
  return [attributes, () => ({ "gen_ai.output.messages": JSON.stringify([message()]) })];
}
