import { invoke } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { contextWindowWarning, recursionLimit } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { previewOf } from "../protocol/support.js";
import { readWithHandOvers } from "../support/hand-over.js";
import { lastMessage } from "./support.js";

const read = "print(nextPage())";
const search = "return [...earlierTurns, ...__history__].flatMap(({ output }) => output.match(/word\\d+/) ?? [])";
const WORDS = Array.from({ length: 12 }, (_, at) => `word${(at + 1) * 7}`);

async function warningFor(inputs, options, hooks = []) {
  const model = scripted(["print(1)", "return 1"], { contextWindow: 100_000 });
  await invoke(inputs, { model, hooks: [contextWindowWarning({ fraction: 0.001 }), ...hooks], ...options });
  return lastMessage(model.requests[1]);
}

test("the warning's own code, run as it is, gives the last of a chain every turn once and in order", async () => {
  const { value, deepest } = await readWithHandOvers({ read, search });
  expect(value).toEqual(WORDS);
  expect(deepest).toBeGreaterThan(2);
});

test("an output that jumps past the window is cut so that the warning is read, and stays whole in history", async () => {
  const lengths = "return earlierTurns.filter(({ output }) => output.length > 19_000).length";
  const { value } = await readWithHandOvers({ read, search: lengths, pageChars: 19_000 });
  expect(value).toBe(12);
});

test("an agent that has no invoke is not told to hand over", async () => {
  const warning = await warningFor({ task: "Go" }, {}, [recursionLimit({ maxDepth: 1 })]);
  expect(warning).toContain("finish soon");
  expect(warning).not.toContain("invoke");
});

test("an agent that has no __history__ is not told to pass it on", async () => {
  const warning = await warningFor({ task: "Go" }, {}, [
    { name: "forgetful", invokeEnter: () => ({ history: false }) },
  ]);
  expect(warning).toContain("return await invoke({ task, earlierNotes: ");
  expect(warning).not.toContain("__history__");
});

test("the scope is not passed on, since a sub-invoke has it already", async () => {
  expect(await warningFor({ task: "Go", rows: [] }, { scope: { desk: {} } })).toContain("invoke({ task, rows, earlier");
});

test("a history that is handed over shows one turn and says to search, at a size that does not grow", async () => {
  const turns = Array.from({ length: 5_000 }, (_, at) => ({ reply: "r", code: "c", output: `out ${at}`, error: null }));
  const preview = await previewOf(turns);
  expect(preview).toMatch(/^5,000 turns of an earlier agent.*search them in code.*out 0/s);
  expect(preview.length).toBeLessThan(400);
});

test("in a conversation, whose messages a delegate would not get, there is no hand-over and nothing is cut", async () => {
  const [text, model] = [
    "walrus ".repeat(2_000),
    scripted(["return 0", "print(1)", "return 1"], { contextWindow: 4_000 }),
  ];
  const chat = conversation({}, { model, hooks: [contextWindowWarning()] });
  await chat.send("Hello");
  await chat.send(text);
  await chat.close();
  expect(lastMessage(model.requests[2])).toMatch(/finish soon\.$/);
  expect(JSON.stringify(model.requests[2].messages)).toContain(text.trim());
});
