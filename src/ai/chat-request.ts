// Reads what `useChat` posts. Of all its history, only the newest words or answers are used.

import { z } from "zod";
import { MAX_MESSAGE_CHARS } from "../conversation/conversation.js";
import { MAX_ID_CHARS } from "../store/store.js";
import { UsageError } from "../values/errors.js";
import { readAll } from "../values/read-all.js";
import { formatCount } from "../values/text.js";
import { shownParts } from "./shown-parts.js";

export type ChatRequest =
  /** `id` is absent if the user asks again, so that the stored outcome is not what they get. */
  | { readonly kind: "send"; readonly text: string; readonly id: string | undefined; readonly mayBeEdit: boolean }
  | { readonly kind: "answer"; readonly answers: Record<string, boolean | string>; readonly parts: unknown[] };

/** A request that is refused before anything runs. Its message is for the client. */
export class BadRequestError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const MAX_BODY_MB = 16;

const bodySchema = z.object({
  messages: z.array(z.unknown()).optional(),
  message: z.unknown().optional(),
  trigger: z.string().optional(),
  messageId: z.string().nullish(),
});

const messageSchema = z.object({
  id: z.string().min(1).max(MAX_ID_CHARS),
  role: z.enum(["user", "assistant"]),
  parts: z.array(z.looseObject({ type: z.string() })),
});

function checkBodySize(bytes: number): void {
  if (bytes <= MAX_BODY_MB * 2 ** 20) return;
  throw new BadRequestError(413, `The request is over ${MAX_BODY_MB} MB; post only the last message.`);
}

async function readJson(request: Request): Promise<unknown> {
  if (request.method !== "POST") throw new BadRequestError(405, "A chat takes only POST requests.");
  // Another site's page cannot send this type without the browser asking first, and so cannot approve a call.
  if (!/^application\/json *(;|$)/i.test(request.headers.get("content-type") ?? "")) {
    throw new BadRequestError(415, "The content type must be application/json.");
  }
  if (request.bodyUsed) {
    throw new UsageError("The request's body has been read already; read it from request.clone() instead.");
  }
  try {
    return JSON.parse(new TextDecoder().decode(await readAll(request.body ?? [], checkBodySize)));
  } catch (error) {
    throw error instanceof BadRequestError ? error : new BadRequestError(400, "The request's body is not whole JSON.");
  }
}

function wordsOf({ parts }: z.infer<typeof messageSchema>): string {
  if (parts.some(({ type }) => type === "file")) throw new BadRequestError(400, "This chat takes no attachments.");
  const text = parts
    .flatMap((part) => (part.type === "text" && typeof part.text === "string" ? part.text : []))
    .join("\n");
  if (text.trim() === "") throw new BadRequestError(400, "The message has no text.");
  if (text.length > MAX_MESSAGE_CHARS) {
    throw new BadRequestError(413, `A message may have ${formatCount(MAX_MESSAGE_CHARS)} characters.`);
  }
  return text;
}

/** Throws a `BadRequestError` for anything that a client could have got wrong. */
export async function readChatRequest(request: Request): Promise<ChatRequest> {
  const body = bodySchema.safeParse(await readJson(request)).data;
  const { message: only, messages = [only], trigger, messageId } = body ?? {};
  const isAgain = trigger === "regenerate-message";
  // An answer to an approval names its message, which need not be the last.
  const named = messageId && !isAgain ? messages.findLast((one) => Object(one).id === messageId) : undefined;
  const message = messageSchema.safeParse(named ?? messages.at(-1)).data;
  if (!message) {
    throw new BadRequestError(
      400,
      "The body must have `messages` or `message`, ending with a user's or an assistant's.",
    );
  }
  if (message.role === "user") {
    return {
      kind: "send",
      text: wordsOf(message),
      id: isAgain ? undefined : message.id,
      mayBeEdit: named !== undefined,
    };
  }
  const answers = shownParts(message.parts).flatMap(({ answer }) =>
    answer?.isNew ? [[answer.callId, answer.value]] : [],
  );
  return { kind: "answer", answers: Object.fromEntries(answers), parts: message.parts };
}
