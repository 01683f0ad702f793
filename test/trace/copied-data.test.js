import { fileURLToPath } from "node:url";
import { invoke, tool } from "jaz-ts";
import { compileWorkflow, readTrace, record, replay, resume } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { load } from "./compile-support.js";
import { inputsFor, REPLIES } from "./fixtures/copied-data-run.js";
import { byTurn, cutBefore, newPath } from "./support.js";

const OLD = fileURLToPath(new URL("fixtures/copied-data.jsonl", import.meta.url));

async function run(replies, journal) {
  const paid = [];
  const value = await invoke(inputsFor(tool, paid), { model: byTurn(...replies), hooks: [journal] });
  return { value, paid };
}

test("a run that was recorded when data crossed only as copies replays as it went", async () => {
  expect(await run([], replay(OLD))).toEqual({ value: [0, 0], paid: [] });
});

test("its resume shares data from the first new turn on, and the journal then replays in both ways", async () => {
  const path = cutBefore(OLD, "query", 3);
  expect(await run(REPLIES, resume(path))).toEqual({ value: [1, 0], paid: ["rent"] });
  expect(await run([], replay(path))).toEqual({ value: [1, 0], paid: [] });
});

test("the workflow that is compiled from it copies too", async () => {
  const workflow = load(await compileWorkflow(await readTrace(OLD)));
  expect(await workflow(inputsFor(tool, []))).toEqual([0, 0]);
});

test("a tool that changes its argument, which a replay does not run, leads to no divergence", async () => {
  const path = newPath();
  const fill = tool({ description: "Fills a list", run: (list) => void list.push(1) });
  const model = byTurn("const list = []; await fill(list); print(list)", "return list");
  expect(await invoke({ fill }, { model, hooks: [record(path)] })).toEqual([]);
  expect(await invoke({ fill }, { model: byTurn(), hooks: [replay(path)] })).toEqual([]);
});
