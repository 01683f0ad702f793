import type { LanguageModelV2, LanguageModelV3 } from "@ai-sdk/provider";
import type { AiSdkModel, ModelReply } from "../../core/model.js";
import { BrokenReply, requestIdIn } from "../failure.js";
import { apiOf } from "./api.js";
import type { ReplyMessages } from "./phases.js";
import { readCharge } from "./usage.js";

/** For text, the AI SDK's specification v4 has the same shapes as v3. */
type SdkModel = LanguageModelV2 | LanguageModelV3;
type SdkFinish = Pick<Awaited<ReturnType<SdkModel["doGenerate"]>>, "finishReason" | "usage" | "providerMetadata">;
type RawResponse = NonNullable<ModelReply["raw"]>;

/** Collects a reply, and holds the callbacks to call as it arrives. */
export interface ReplyReceiver {
  readonly text: ReplyMessages;
  readonly onText?: (delta: string) => void;
  /** Called whenever the model has written something, hidden reasoning included. */
  onProgress(): void;
  /** Called with each warning of the SDK, such as of an option that it left out. */
  onWarning(warning: object): void;
}

/** A stream was requested, but the response had another content type and no events. */
export class EmptyStream extends BrokenReply {}

const FINISH_REASONS = new Map<string, ModelReply["finish"]>([
  ["stop", "stop"],
  ["length", "length"],
  ["model_length", "length"],
  ["model_context_window_exceeded", "length"],
  ["content-filter", "filter"],
]);
/** Chat Completions servers have many finish reasons for a normal end, so only the failures are listed. */
const CHAT_FAILURES = ["error", "abort", "insufficient_system_resource"];

export async function generateReply(model: AiSdkModel, call: object, receiver: ReplyReceiver): Promise<ModelReply> {
  const { content, warnings, response, ...end } = await (model as SdkModel).doGenerate(call as never);
  for (const warning of warnings ?? []) receiver.onWarning(warning);
  for (const part of content) {
    if (part.type !== "text") continue;
    receiver.text.begin(part.providerMetadata);
    receiver.text.add(part.text);
  }
  return toReply(model, receiver.text, end, { headers: response?.headers ?? {}, body: response?.body });
}

export async function streamReply(model: AiSdkModel, call: object, receiver: ReplyReceiver): Promise<ModelReply> {
  const { stream, response } = await (model as SdkModel).doStream(call as never);
  const { text } = receiver;
  const headers = response?.headers ?? {};
  const events: unknown[] = [];
  let end: SdkFinish | undefined;
  let written = false;
  for await (const part of stream) {
    if (part.type === "error") {
      if (text.text === "" && isNonStreamType(headers)) break;
      throw new BrokenReply({ cause: part.error, headers, beforeOutput: !written });
    }
    if (part.type === "stream-start") for (const warning of part.warnings) receiver.onWarning(warning);
    if (part.type === "raw") events.push(part.rawValue);
    if (part.type === "finish") end = part;
    if (part.type === "text-start") text.begin(part.providerMetadata);
    if (part.type === "text-delta" && part.delta && text.add(part.delta)) receiver.onText?.(part.delta);
    if ("delta" in part ? part.delta : part.type.startsWith("reasoning-")) {
      written = true;
      receiver.onProgress();
    }
  }
  // Half a reply can be valid code, so a stream is accepted only if the provider gave a finish reason.
  if (end && reasonOf(end) !== "unknown") return toReply(model, text, end, { headers, body: events });
  throw text.text === "" && isNonStreamType(headers) ? new EmptyStream({ headers }) : new BrokenReply({ headers });
}

const isNonStreamType = ({ "content-type": type }: RawResponse["headers"]) => /\/(json|html|plain)/.test(type ?? "");

function reasonOf({ finishReason }: SdkFinish): string {
  if (typeof finishReason === "string") return finishReason;
  return finishReason.unified === "other" ? (finishReason.raw ?? "unknown") : finishReason.unified;
}

function toReply(model: AiSdkModel, { text }: ReplyMessages, end: SdkFinish, raw: RawResponse): ModelReply {
  const reason = reasonOf(end);
  const finish = FINISH_REASONS.get(reason);
  const charge = readCharge(end.usage, end.providerMetadata);
  // In the other APIs an unrecognized finish reason, such as Gemini's OTHER, means that the model stopped early.
  const abnormal = apiOf(model) !== "chat" && !finish && !["unknown", "tool-calls"].includes(reason);
  if (abnormal || CHAT_FAILURES.includes(reason)) {
    const rawReason = (typeof end.finishReason === "object" && end.finishReason.raw) || reason;
    throw new BrokenReply({ cause: { message: `finish reason: ${rawReason}` }, headers: raw.headers, charge });
  }
  return { text, finish, ...charge, requestId: requestIdIn(raw.headers), raw };
}
