import type { Run } from "jaz-ts";
import { type ConversationMessage, conversation, PausedError } from "jaz-ts/conversation";
import { approval } from "jaz-ts/hooks";
import { expectTypeOf } from "vitest";
import { z } from "zod";

await using chat = conversation({}, { hooks: [approval(({ name }) => name !== "refund" || approval.later)] });

expectTypeOf(chat.send("x")).toEqualTypeOf<Promise<unknown>>();
expectTypeOf(chat.send("x", { returns: z.array(z.string()) })).toEqualTypeOf<Promise<string[]>>();
expectTypeOf(chat.stream("x", { returns: Number })).toEqualTypeOf<Run<number>>();
expectTypeOf(chat.answer({ a: true, b: "no" }, { returns: Number })).toEqualTypeOf<Run<number>>();
expectTypeOf(chat.messages()).toEqualTypeOf<Promise<ConversationMessage[]>>();
expectTypeOf(new PausedError([]).calls[0]?.argument).toBeUnknown();

approval(async ({ name }) => (name === "refund" ? approval.later : true));

// @ts-expect-error: a conversation has no one result
conversation({}, { returns: Number });
// @ts-expect-error: another symbol is no answer
approval(() => Symbol());
