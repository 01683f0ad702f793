import {
  createUIMessageStreamResponse,
  generateText,
  type InferToolOutput,
  type LanguageModel,
  type UIMessage,
} from "ai";
import { stream } from "jaz-ts";
import { type CodeToolResult, chatResponse, codeTool, toUIMessageStream, toUIMessages } from "jaz-ts/ai";
import { conversation } from "jaz-ts/conversation";
import { expectTypeOf } from "vitest";
import { z } from "zod";

declare const model: LanguageModel;
declare const message: UIMessage;
const chat = conversation();

await using code = codeTool({ orders: [] });
const { staticToolResults } = await generateText({ model, prompt: "", tools: { code } });
expectTypeOf(staticToolResults[0]?.input).toEqualTypeOf<{ code: string } | undefined>();
expectTypeOf<InferToolOutput<typeof code>>().toEqualTypeOf<CodeToolResult>();

createUIMessageStreamResponse({ stream: toUIMessageStream(stream({}, { returns: Number }), { message }) });
expectTypeOf(
  chatResponse(chat, new Request(""), { returns: z.object({}), onError: console.error }),
).resolves.toEqualTypeOf<Response>();
expectTypeOf(await toUIMessages(chat)).toExtend<UIMessage[]>();

// @ts-expect-error: a promise has no events
toUIMessageStream(chat.send(""));
// @ts-expect-error: the model belongs to the conversation
chatResponse(chat, new Request(""), { model: "openai/x" });
