import { join } from "node:path";
import fc from "fast-check";
import { invoke } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { compaction } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { record, replay } from "jaz-ts/trace";
import { rollouts, toPieces, toTextSamples } from "jaz-ts/training";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/loopback.js";
import { PIXEL, viewing, watchWarnings } from "./support.js";

const repliesIn = (all) => all.flatMap(toTextSamples).map(({ completion }) => completion[0].content);
const promptsIn = (all) => all.flatMap(toTextSamples).map(({ prompt }) => prompt);

async function recorded(replies, hooks = [], inputs = {}) {
  const [model, recorder] = [scripted(replies), rollouts({ tokens: false })];
  await invoke({ task: "t", ...inputs }, { model, hooks: [recorder, ...hooks] });
  return { sent: model.requests.map(({ messages }) => messages), all: recorder.rollouts };
}

test("a model without ids gives its messages, and a token export says why it has nothing", async () => {
  const warnings = watchWarnings();
  const { sent, all } = await recorded(["print(1)", "return 2"]);
  expect(all[0].messages).toEqual([...sent[1], { role: "assistant", content: "return 2" }]);
  expect([promptsIn(all), repliesIn(all), warnings()]).toEqual([sent, ["print(1)", "return 2"], []]);
  expect(promptsIn(JSON.parse(JSON.stringify(all)))).toEqual(sent);
  expect(() => all.flatMap(toPieces)).toThrow(/tokens: false.*toTextSamples/);
  expect(() => toTextSamples(all)).toThrow(/takes one rollout/);
});

test("after a compaction each reply has the prompt that it had, and the notes are not trained on", async () => {
  const sent = [];
  const reply = ({ messages, turn }) => {
    if (messages.some(({ content }) => content.includes("TAKE NOTES"))) return "my notes";
    sent.push(messages);
    return turn < 5 ? `print("${turn}".repeat(2500))` : "return 1";
  };
  const recorder = rollouts({ tokens: false });
  const hooks = [recorder, compaction({ keepTurns: 1, instructions: "TAKE NOTES" })];
  await invoke({ task: "t" }, { model: scripted(reply, { contextWindow: 4_000 }), hooks });
  expect(recorder.rollouts[0].messages).toContainEqual({ role: "assistant", content: "my notes" });
  expect(promptsIn(recorder.rollouts)).toEqual(sent);
  expect(repliesIn(recorder.rollouts)).not.toContain("my notes");
});

test("whatever a hook shows the model, each sample has exactly that", async () => {
  const message = fc.record({ role: fc.constantFrom("user", "assistant"), content: fc.constantFrom("0", "a", "b") });
  const prompts = fc.array(fc.array(message, { minLength: 1, maxLength: 7 }), { minLength: 1, maxLength: 6 });
  const property = fc.asyncProperty(prompts, async (shown) => {
    const replies = [...shown.slice(1).map(() => "0"), "return 0"];
    const { all } = await recorded(replies, [viewing((_, turn) => shown[turn])]);
    expect(promptsIn(all)).toEqual(shown);
  });
  await fc.assert(property, { seed: 5, numRuns: 20 });
});

test.each([
  ["leaves them", (messages) => messages],
  ["rewrites the first", ([first, ...rest], turn) => [{ ...first, content: `Turn ${turn}` }, ...rest]],
  ["drops the older half", (messages, turn) => messages.toSpliced(2, turn - (turn % 2))],
  [
    "blanks old output",
    (messages) => messages.map((m, at) => (at % 2 && at < messages.length - 4 ? { ...m, content: "[cut]" } : m)),
  ],
])("a turn stores a few entries, however long the history, under a hook that %s", async (_, view) => {
  const { all, sent } = await recorded(({ turn }) => (turn < 24 ? `print(${turn % 7})` : "return 0"), [viewing(view)]);
  expect(promptsIn(all)).toEqual(sent);
  expect(Math.max(...all[0].textTurns.map(({ prompt }) => prompt.length))).toBeLessThan(7);
});

test("a supplied, blank or cut-off reply is context and no sample, and an edited one is kept as edited", async () => {
  const hook = {
    name: "edit",
    querySend: ({ turn }) => (turn === 0 ? { supply: { text: "'canned'" } } : undefined),
    queryComplete: ({ result }) => ({ replace: { ...result, text: result.text.replace("secret", "***") } }),
  };
  const { all } = await recorded([{ text: "print(", finish: "length" }, " ", "return 'secret'"], [hook]);
  expect(repliesIn(all)).toEqual(["return '***'"]);
  expect(promptsIn(all)[0].map(({ content }) => content)).toEqual(expect.arrayContaining(["'canned'", "print("]));
});

test("a conversation trains on each reply once, and never on the caller's code", async () => {
  const warnings = watchWarnings();
  const [model, recorder] = [scripted(["return 'a'", "return 'b'"]), rollouts({ tokens: false })];
  const chat = conversation({}, { model, hooks: [recorder] });
  await chat.send("First");
  await chat.exec("const mine = 1");
  await chat.send("Second");
  await chat.close();
  expect(repliesIn(recorder.rollouts)).toEqual(["return 'a'", "return 'b'"]);
  expect(promptsIn(recorder.rollouts)).toEqual(model.requests.map(({ messages }) => messages));
  expect(warnings()).toEqual([]);
  // The same objects, so a long conversation does not hold its text once for each message.
  const [first, second] = recorder.rollouts;
  expect(first.messages.filter((message, at) => message !== second.messages[at])).toEqual([]);
});

test("a replay gives no second copy of its replies, and says so", async () => {
  const warnings = watchWarnings();
  const path = join(scratchFolder(), "run.jsonl");
  await recorded(["return 1"], [record(path)]);
  expect((await recorded([], [replay(path)])).all).toEqual([]);
  expect(warnings()).toEqual([expect.stringMatching(/a journal supplied all its replies/)]);
});

test("a reply to an image is not exported as if the text had been enough", async () => {
  const { all } = await recorded(["return 1"], [], { photo: PIXEL });
  expect(() => all.flatMap(toTextSamples)).toThrow(/Turn 0 .* was shown an image/);
});
