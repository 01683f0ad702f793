import { writeFileSync } from "node:fs";
import { tool } from "jaz-ts";
import { conversation, PausedError } from "jaz-ts/conversation";
import { approval, iterationLimit } from "jaz-ts/hooks";
import { fileStore } from "jaz-ts/store";
import { scripted } from "jaz-ts/testing";
import { readTrace, record, toAtif, toMarkdown } from "jaz-ts/trace";
import { beforeAll, expect, test } from "vitest";
import { heading, newPath, open, promptsOn, searchFor, texts } from "./viewer-support.js";

const REPLIES = ["print(orders.length)", 'return "Two of them."', "print(orders[0])", "return await refund(7)"];
const usage = { inputTokens: 1000, outputTokens: 100 };

/** Traces of one conversation, taken while its second message is paused and after that has ended. */
const traces = {};
let sent;

beforeAll(async () => {
  const [store, journal] = [fileStore(newPath("store")), newPath("jsonl")];
  const model = scripted(
    REPLIES.map((text) => ({ text, usage })),
    { price: { input: 1, output: 10 } },
  );
  const refund = tool({ description: "Refunds an order", run: () => "Refunded." });
  const hooks = [record(journal), approval(() => approval.later)];
  const chat = conversation({ orders: [7, 8], refund }, { id: "chat-42", store, model, hooks });
  await chat.send("How many <b>orders</b> are late?");
  await chat.exec("const checked = true");
  const paused = await chat.send("Pay back the oldest").catch((error) => error);
  expect(paused).toBeInstanceOf(PausedError);
  traces.paused = await conversation({}, { id: "chat-42", store }).trace();
  await chat.answer({ [paused.calls[0].callId]: true }).result;
  traces.stored = await conversation({}, { id: "chat-42", store }).trace();
  traces.journal = await readTrace(journal);
  sent = model.requests.map(({ messages }) => messages.map(({ role, content }) => [role, content.trimEnd()]));
});

test.each(["journal", "stored"])("a conversation's %s trace reads as the chat did, with what it cost", async (name) => {
  const page = await open(traces[name]);
  expect(await heading(page)).toBe("Conversation chat-42");
  expect(await texts(page, ".turn :is(.said, .prose) .text")).toEqual([
    ...["How many <b>orders</b> are late?", "Two of them."],
    ...["Pay back the oldest", "Refunded."],
  ]);
  expect((await texts(page, "#totals dd")).slice(-3)).toEqual(["4", "4.4k", "$0.0080"]);
  expect(await texts(page, "#errors-count")).toEqual(["0"]);
});

test("a journal has the caller's own code, and a pause and what followed it are one message", async () => {
  const page = await open(traces.journal);
  expect(await texts(page, ".turn h3")).toEqual(["Message 1", "Your code", "Message 2"]);
  const outcomes = page.locator('[data-turn="2"] .child .outcome');
  expect(await outcomes.evaluateAll((all) => all.map(({ title }) => title))).toEqual(["Paused", "Returned"]);
  await searchFor(page, "print(orders.length)");
  expect(await texts(page, "#matches-count")).toEqual(["1"]);
});

test("a store gives each ended message its own code and output, and says what it lacks", async () => {
  const page = await open(traces.stored, { hash: "#invoke=2" });
  expect(await texts(page, ".code .text, .output .text")).toEqual([REPLIES[2], "7", REPLIES[3]]);
  expect(await texts(page, ".notice")).toEqual([expect.stringContaining("It has no prompts")]);
  expect(toMarkdown(traces.stored)).toContain("It has no prompts");
  expect(await texts(page, ".prompt")).toEqual([]);
});

test("a paused message in a store shows the call that waits, and prompts with the earlier messages", async () => {
  const page = await open(traces.paused, { hash: "#invoke=2" });
  expect(await texts(page, ".top .badge, .group .note")).toEqual(["Paused", "held back"]);
  expect(await promptsOn(page)).toEqual(sent.slice(2));
});

test("a stored message whose code threw is told from one that a limit ended", async () => {
  const model = scripted(["throw new Error('No')", "null.size"]);
  const chat = conversation({}, { model, hooks: [iterationLimit({ max: 1 })] });
  for (const text of ["One", "Two"]) await chat.send(text).catch(() => {});
  expect(await texts(await open(await chat.trace()), ".turn .badge")).toEqual(["Threw", "Failed"]);
});

test.each(["journal", "stored", "paused"])("the %s trace is the same after an export as ATIF", async (name) => {
  const path = newPath("json");
  writeFileSync(path, JSON.stringify(toAtif(traces[name])));
  expect(await readTrace(path)).toStrictEqual(traces[name]);
});
