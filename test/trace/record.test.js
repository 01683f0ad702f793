import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { invoke, ServerError, tool } from "jaz-ts";
import { budgetPool, iterationLimit, validateReturn } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { readTrace, record } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { byDepth, byTurn, echoTool, failureOf, fileWith, linesOf, newPath, recorded, textOf } from "./support.js";

const rootOf = async ({ path }) => (await readTrace(path)).roots[0];

test("a trace has the tree, with each turn's reply, code, output, calls and cost", async () => {
  const paid = (text) => ({ text, usage: { inputTokens: 10, outputTokens: 2 }, costUsd: 0.25 });
  const first = "```ts\nprint(await Promise.all([invoke({ n: 1 }), invoke({ n: 2 })]), await echo({ id: 7 }))\n```";
  const model = byDepth([paid(first), paid("return 3")], paid("return n"));
  const options = { key: "job", scope: { unit: "kg" } };
  const { path } = await recorded(model, { task: "Add", echo: echoTool().echo }, options);
  const trace = await readTrace(path);
  expect(JSON.parse(JSON.stringify(trace))).toStrictEqual(trace);
  expect(trace.usage).toEqual({ calls: 4, inputTokens: 40, outputTokens: 8, cachedTokens: 0, costUsd: 1 });
  const [root] = trace.roots;
  expect(root).toMatchObject({ key: "job", depth: 1, outcome: "return", value: { preview: "3" } });
  expect([root.usage.costUsd, root.totalUsage.costUsd, root.end >= root.start]).toEqual([0.5, 1, true]);
  expect(root.inputs.map(({ name, scope }) => `${name} ${scope}`)).toEqual(["task false", "echo false", "unit true"]);
  expect(root.opening).toEqual(model.requests[0].messages);
  const [turn] = root.turns;
  expect(turn).toMatchObject({ reply: first, code: expect.stringMatching(/^print/), ending: "continue" });
  expect(turn.observation).toContain(turn.output.trim());
  expect(turn.calls).toMatchObject([{ name: "echo", argument: { preview: "{id: 7}" }, outcome: "return" }]);
  expect(turn.children).toMatchObject([1, 2].map((n) => ({ startedBy: "agent", value: { preview: String(n) } })));
});

test("every way in which a turn ends is told apart", async () => {
  const replies = ["Let me think.", "oops()", "return 'one'", "return 1", "throw new RangeError('no')"];
  const path = newPath();
  const hooks = [record(path), validateReturn((value) => value > 1 || "too small")];
  await failureOf(invoke({}, { model: byTurn(...replies), returns: Number, hooks }));
  const root = await rootOf({ path });
  expect(root.turns.map(({ ending, error, value }) => [ending, error?.name, value?.preview])).toEqual([
    ["noCode", undefined, undefined],
    ["continue", "ReferenceError", undefined],
    ["rejected", "ReturnTypeError", '"one"'],
    ["rejected", "ValidationError", "1"],
    ["throw", "RangeError", undefined],
  ]);
  expect(root).toMatchObject({ outcome: "throw", error: { name: "RangeError", message: "no" } });
  expect(root.turns.map(({ start, end }) => end >= start)).toEqual(replies.map(() => true));
});

test("a turn with no code has an end, even if it is the last", async () => {
  const path = newPath();
  await failureOf(invoke({}, { model: scripted(() => "Let me think about it."), hooks: [record(path)] }));
  const { turns } = await rootOf({ path });
  expect(turns.map(({ ending, end }) => [ending, end])).toEqual(turns.map(({ queries }) => ["noCode", queries[0].end]));
});

test("a child that a limit stops has failed, and one that its parent's turn leaves behind is cancelled", async () => {
  const parent = "const slow = invoke({ n: 0 }); await invoke({ n: 1 }).catch(() => {}); return 0";
  const model = byDepth(parent, "if (n === 0) await new Promise((done) => setTimeout(done, 9000))");
  const root = await rootOf(await recorded(model, {}, { hooks: [iterationLimit({ max: 1 })] }));
  expect(root.turns[0].children.map(({ outcome }) => outcome)).toEqual(["cancelled", "failed"]);
});

test("the raw reply is kept apart from what hooks made of it", async () => {
  const editor = {
    name: "editor",
    queryComplete: ({ result }) => ({ replace: { text: `${result.text} + 1` } }),
    execEnter: ({ code }) => ({ code: `${code} + 2` }),
  };
  const [turn] = (await rootOf(await recorded("return 0", {}, { hooks: [editor] }))).turns;
  expect(turn).toMatchObject({ reply: "return 0", editedReply: "return 0 + 1", code: "return 0 + 1 + 2" });
});

test("failed attempts are listed, without the cause that may hold a key", async () => {
  const down = new ServerError("Overloaded", { status: 503, cause: { headers: { authorization: "sk-secret" } } });
  const model = Object.assign(scripted([down, { text: "return 1", raw: "sk-secret" }]), { apiKey: "sk-secret" });
  const { path } = await recorded(model, { cheap: model }, { retry: { waitMs: 0 } });
  const { queries } = (await rootOf({ path })).turns[0];
  expect(queries.map(({ error }) => error)).toEqual([
    { name: "ServerError", message: "Overloaded", status: 503 },
    undefined,
  ]);
  expect(textOf(path)).not.toContain("sk-secret");
});

test("recording runs no getter of an input, an argument or a result", async () => {
  let reads = 0;
  const order = Object.defineProperty({}, "total", { enumerable: true, get: () => reads++ });
  await recorded("return order", { order });
  expect(reads).toBe(0);
});

test("record never overwrites, and calls no model when it cannot write", async () => {
  const [path, model] = [fileWith("precious"), byTurn("return 1")];
  const error = await failureOf(invoke({}, { model, hooks: [record(path)] }));
  expect([error.name, textOf(path), model.requests]).toEqual(["JournalError", "precious", []]);
  expect(error.message).toMatch(/never overwrites/);
});

test("the file and its new folders are private, and are not made before a run", async () => {
  const folder = newPath("runs");
  const hook = record(join(folder, "a.jsonl"));
  expect(existsSync(folder)).toBe(false);
  await invoke({}, { model: byTurn("return 1"), hooks: [hook] });
  expect([folder, join(folder, "a.jsonl")].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
});

test("one hook records runs side by side and one after another, and their system prompt once", async () => {
  const path = newPath();
  const options = { model: byTurn("return n"), hooks: [record(path)] };
  await Promise.all([0, 1].map((n) => invoke({ n }, options)));
  await invoke({ n: 2 }, options);
  expect((await readTrace(path)).roots.map(({ value }) => value.preview)).toEqual(["0", "1", "2"]);
  expect(linesOf(path).filter(({ type }) => type === "system")).toHaveLength(1);
});

test("a call is in the file before its tool runs", async () => {
  const path = newPath();
  const look = tool({ description: "Looks", run: async () => (await rootOf({ path })).turns[0].calls[0] });
  const call = await invoke({ look }, { model: byTurn("return look()"), hooks: [record(path)] });
  expect(call).toMatchObject({ name: "look", started: true, outcome: "unfinished" });
});

test("a turn takes the same room late in a run as early, even if a view rewrites every earlier message", async () => {
  const hide = (message, at, all) => (at > 1 && at < all.length - 2 ? { ...message, content: `(${at})` } : message);
  const masking = { name: "masking", queryEnter: () => ({ view: (messages) => messages.map(hide) }) };
  const model = scripted(({ turn }) => (turn < 120 ? `print("step ${turn}")` : "return 1"));
  const { path } = await recorded(model, {}, { hooks: [masking, budgetPool({ calls: 200 })] });
  const roomOf = (turn) => JSON.stringify(linesOf(path).filter((line) => line.turn === turn)).length;
  expect(roomOf(119)).toBeLessThan(roomOf(10) + 50);
  expect(roomOf(119)).toBeLessThan(1_000);
});

test("many reads of the clock take little room", async () => {
  const { path } = await recorded("for (let n = 0; n < 50_000; n++) Date.now(); return 1");
  const { clock } = (await rootOf({ path })).turns[0].chance;
  expect(clock.reduce((reads, number, at) => reads + (at % 2) * number, 0)).toBe(50_000);
  expect(clock.length).toBeLessThan(25_000);
});

test("counts below zero from a model are left out, since ATIF would refuse them", async () => {
  const reply = { text: "return 1", usage: { inputTokens: -1, outputTokens: 2 }, costUsd: -1 };
  const { turns } = await rootOf(await recorded({ id: "own", complete: async () => reply }));
  expect(turns[0].queries[0].reply).toEqual({ text: "return 1" });
});
