import { type Conversation, MESSAGE_OPTIONS, type MessageOptions } from "../conversation/conversation.js";
import type { Run } from "../core/stream.js";
import { checkType } from "../hooks/checks.js";
import { hashOfId } from "../store/id-hash.js";
import { UsageError } from "../values/errors.js";
import { checkKeys } from "../values/options.js";
import { orMissing } from "../values/peers.js";
import { BadRequestError, type ChatRequest, readChatRequest } from "./chat-request.js";
import { toUIMessageStream, type UIStreamOptions } from "./ui-stream.js";

export interface ChatResponseOptions extends MessageOptions, Pick<UIStreamOptions, "onError"> {
  /** Closes the conversation once the reply has ended, for a route that opens it for each request. */
  close?: boolean;
}

/** Proxies drop a response that is silent for long, as it is during a slow tool call. */
const KEEP_ALIVE_MS = 15_000;

const loadSdk = () => orMissing(import("ai"), "chatResponse needs version 6 or 7 of the AI SDK; run: npm install ai");

/** `useChat` keeps a message's id both for an edit and for a resend. Changed text gets a new id, and so runs anew. */
async function idOfEdit(chat: Conversation, id: string, text: string): Promise<string> {
  // If the store is down, sending the message will report that.
  const stored = (await chat.messages().catch(() => [])).findLast((message) => message.id === id);
  return stored && stored.text !== text ? hashOfId(JSON.stringify([id, text])) : id;
}

async function startRun(chat: Conversation, asked: ChatRequest, options: MessageOptions): Promise<Run<unknown>> {
  if (asked.kind === "answer") return chat.answer(asked.answers, options);
  const { text, id, mayBeEdit } = asked;
  // Most pages show only text parts, and would show nothing for an object.
  const returns = options.returns ?? "string";
  return chat.stream(text, { ...options, returns, id: id && mayBeEdit ? await idOfEdit(chat, id, text) : id });
}

/**
 * Answers one request of `useChat`: a message, a retry, or the answers to approvals. The conversation's store is the
 * only history, whatever the client posts.
 *
 * @example
 * export const POST = (request: Request) => chatResponse(conversation({ db }, { id, store }), request, { close: true });
 */
export async function chatResponse(
  chat: Conversation,
  request: Request,
  options: ChatResponseOptions = {},
): Promise<Response> {
  checkKeys("chatResponse", options, [...MESSAGE_OPTIONS, "onError", "close"]);
  const { onError, close, ...own } = options;
  checkType("onError", onError, "function");
  if (typeof chat?.answer !== "function" || typeof request?.headers?.get !== "function") {
    throw new UsageError("chatResponse takes a conversation and a web Request, which Node's IncomingMessage is not.");
  }
  try {
    const [sdk, asked] = await Promise.all([loadSdk(), readChatRequest(request)]);
    const signal = own.signal ? AbortSignal.any([request.signal, own.signal]) : request.signal;
    const message = asked.kind === "answer" ? ({ parts: asked.parts } as UIStreamOptions["message"]) : undefined;
    const stream = toUIMessageStream(await startRun(chat, asked, { ...own, signal }), { onError, message });
    // Early releases of version 6 lack the option, and ignore it.
    return sdk.createUIMessageStreamResponse({ stream, keepAliveMs: KEEP_ALIVE_MS });
  } catch (error) {
    if (!(error instanceof BadRequestError)) throw error;
    const headers = error.status === 405 ? { allow: "POST" } : undefined;
    return new Response(error.message, { status: error.status, headers });
  } finally {
    // Not awaited, since `close` waits for the message to end, and the response must stream before that.
    if (close) chat.close().catch(console.error);
  }
}
