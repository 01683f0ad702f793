import { expect, test } from "vitest";
import { z } from "zod";
import { aiSdk } from "../../evals/runtimes/ai-sdk.ts";
import { score } from "../../evals/score.ts";
import { modelServer } from "../support/model-server.js";

const input = { type: "object", properties: {} };

function calling(name, argument = {}) {
  const call = { id: "call", type: "function", function: { name, arguments: JSON.stringify(argument) } };
  const choices = [{ index: 0, finish_reason: "tool_calls", message: { role: "assistant", tool_calls: [call] } }];
  return { status: 200, body: { choices, usage: { prompt_tokens: 50, completion_tokens: 5 } } };
}

async function attempt(replies, episode, limits) {
  const { baseUrl, requests } = await modelServer(replies);
  const runtime = aiSdk({ id: "openai/scripted", baseUrl, settings: {}, limits: { turns: 30, calls: 30, ...limits } });
  const task = { id: "one", kind: "all", start: () => ({ task: "Count", check: () => true, ...episode }) };
  return { ...(await score(runtime, task)), bodies: requests.map(({ body }) => body) };
}

test("an answer in prose or of the wrong type gets another try, as in a REPL", async () => {
  const replies = ["It is 3.", calling("answer", { value: "three" }), calling("answer", { value: 3 })];
  const { value, turns, bodies } = await attempt(replies, { returns: z.number(), data: { rows: [7, 8, 9] } });
  expect([value, turns.map(({ inputTokens }) => inputTokens)]).toEqual([3, [100, 50, 50]]);
  expect(bodies[0].messages[0].content).toContain("rows:\n[7,8,9]");
});

test("a tool that comes with a later message is not offered before it", async () => {
  const tools = { late: { description: "Late", input, run: () => 1 } };
  const messages = [{ text: "First" }, { text: "Second", newTools: ["late"] }];
  const { value, bodies } = await attempt(["I cannot.", calling("late"), "Done."], { tools, messages });
  expect(value).toEqual(["I cannot.", "Done."]);
  expect(bodies.map((body) => body.tools?.length ?? 0)).toEqual([0, 1, 1]);
});

test("in a small window, notes take the place of old turns, and their call is counted", async () => {
  let pages = 0;
  const tools = { read: { description: "Reads", input, run: () => `page ${++pages}`.padEnd(1_500, ".") } };
  const reply = ({ body }) => {
    if (!body.tools) return "My notes";
    return pages < 10 ? calling("read") : calling("answer", { value: "end" });
  };
  const { value, turns, bodies } = await attempt(reply, { tools, returns: z.string() }, { window: 2_000 });
  expect([value, turns.length]).toEqual(["end", bodies.length]);
  expect(bodies.at(-1).messages[1].content).toBe("My notes");
});

test("notes never take the place of the message that is being answered", async () => {
  let pages = 0;
  const tools = { read: { description: "Reads", input, run: () => `page ${++pages}`.padEnd(1_500, ".") } };
  const reply = ({ body }) => (body.tools && body.messages.length > 2 && pages < 10 ? calling("read") : "Done");
  const messages = [{ text: "Book Paris" }, { text: "Book Rome" }];
  const { bodies } = await attempt(reply, { tools, messages }, { window: 2_000 });
  expect(JSON.stringify(bodies.at(-1))).toMatch(/^(?!.*page 1\.).*Book Rome/);
});

test("a model that goes round in a circle is stopped, and that is its failure", async () => {
  const reply = ({ body }) => (body.messages.length % 4 === 1 ? "Hm." : "Well.");
  const { fault, turns } = await attempt(reply, { returns: z.string() }, { repeats: 2 });
  expect([fault, turns.length]).toEqual(["stuck", 5]);
});
