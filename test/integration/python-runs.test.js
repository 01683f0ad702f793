import { join } from "node:path";
import { invoke, tool } from "jaz-ts";
import { record, replay } from "jaz-ts/trace";
import { expect, test, vi } from "vitest";
import { folder, run } from "../cli/support.js";
import { readWithHandOvers } from "../support/hand-over.js";
import { lines, play, python, pythonRepl } from "../support/python.js";

test("the command runs Python over an input file, prints only the result, and exits", async () => {
  const cwd = folder({ "sales.csv": "city,amount\nOslo,3\nRome,4\n" });
  const replies = ['print("noise", sales[0])', 'return sum(row["amount"] for row in sales)'];
  const choice = python ? ["--python", python] : ["--repl", "python"];
  const args = ["-c", "Total the sales", "--input", "sales=sales.csv", ...choice, "--json"];
  const { code, stdout, prompts } = await run(replies, args, { cwd });
  expect([code, JSON.parse(stdout)]).toEqual([0, 7]);
  expect(prompts[1]).toContain("noise {'city': 'Oslo', 'amount': 3}");
});

test("a recorded run replays with its random draws and its order of settlement, and calls nothing", async () => {
  const journal = join(folder(), "run.jsonl");
  const fetched = vi.fn((ms) => new Promise((resolve) => setTimeout(resolve, ms, ms)));
  const inputs = { get: tool({ description: "Waits.", run: fetched }) };
  const replies = [
    lines(
      "import asyncio, random",
      "order = [await call for call in asyncio.as_completed([get(80), get(1)])]",
      "print(order, draw := random.random())",
    ),
    "return order, draw",
  ];
  const recorded = await play(replies, inputs, { hooks: [record(journal)] });
  const model = { id: recorded.model.id, complete: vi.fn() };
  const again = await invoke(inputs, { model, repl: pythonRepl({ timeoutMs: 60_000 }), hooks: [replay(journal)] });
  expect([again, fetched.mock.calls.length, model.complete.mock.calls.length]).toEqual([recorded.value, 2, 0]);
});

test("the context warning's code hands over in Python, and the last of the chain finds the first page", async () => {
  const search = 'return earlier_turns[0]["output"][:13], key';
  const repl = pythonRepl({ timeoutMs: 60_000 });
  const { value, deepest } = await readWithHandOvers({ read: "print(nextPage())", search, pageChars: 1_800 }, { repl });
  expect([value, deepest > 2]).toEqual([["page 1: word7", "named like an option"], true]);
});
