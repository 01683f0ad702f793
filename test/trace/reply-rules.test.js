import { fileURLToPath } from "node:url";
import { invoke, tool } from "jaz-ts";
import { readTrace, record, replay, resume, toAtif } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { faithful } from "./compile-support.js";
import { hooks, inputsFor, REPLIES } from "./fixtures/reply-rules-1-run.js";
import { byTurn, cutBefore, fileWith, newPath, textOf } from "./support.js";

const OLD = fileURLToPath(new URL("fixtures/reply-rules-1.jsonl", import.meta.url));
const AS_RECORDED = { value: { amounts: [1, 2], paid: [expect.any(Promise)] }, paid: [], asked: [] };

async function run(...journals) {
  const [paid, model] = [[], byTurn(...REPLIES, "return amounts")];
  const value = await invoke(inputsFor(tool, paid), { key: "pay", model, hooks: [...hooks, ...journals] });
  return { value, paid, asked: model.requests.map(({ turn }) => turn) };
}

test("replies that earlier rules read are read that way again, and a resume writes nothing", async () => {
  const path = fileWith(textOf(OLD));
  expect([await run(replay(path)), await run(resume(path))]).toEqual([AS_RECORDED, AS_RECORDED]);
  expect(textOf(path)).toBe(textOf(OLD));
});

test("the rules are kept by ATIF, by a copy that is recorded from a replay, and past a hook's new reply", async () => {
  const copy = newPath();
  await run(replay(OLD), record(copy));
  const atif = fileWith(toAtif(await readTrace(OLD)), "run.json");
  const rebuild = { name: "rebuild", queryComplete: ({ result }) => ({ replace: { text: result.text } }) };
  for (const journals of [[replay(copy)], [replay(atif)], [replay(OLD), rebuild]]) {
    expect(await run(...journals)).toEqual(AS_RECORDED);
  }
});

test("a resume reads new replies by today's rules, and the journal then replays with both", async () => {
  const path = cutBefore(OLD, "query", 2);
  expect(await run(resume(path))).toEqual({ value: [5], paid: [], asked: [2, 3, 4, 5, 6] });
  expect(await run(replay(path))).toEqual({ value: [5], paid: [], asked: [] });
});

test("a run that is recorded today runs no draft, and replays with its refusals and notes", async () => {
  const path = newPath();
  expect(await run(record(path))).toMatchObject({ value: [5], paid: ["unread", "final"] });
  const atif = fileWith(toAtif(await readTrace(path)), "run.json");
  for (const file of [path, atif]) expect(await run(replay(file))).toEqual({ value: [5], paid: [], asked: [] });
});

test("a run with refused replies and a refused promise compiles to a workflow", async () => {
  const replies = [
    "const amounts = [1]",
    "```ts\nconst twice = async (n) => n * 2;\nprint(1)\n```\nOutput: 1\n```ts\nreturn 1\n```",
    "return { all: amounts.map(twice) }",
    "return { all: await Promise.all(amounts.map(twice)) }",
  ];
  expect((await faithful(replies, () => ({ amounts: [5, 6] }))).live.value).toEqual({ all: [10, 12] });
});
