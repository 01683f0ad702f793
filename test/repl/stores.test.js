import { invoke, MemoryLimitError, tool, UsageError } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { observe, resultOf } from "../support/agent.js";

const given = () => ({ map: new Map(), list: [], record: {} });

test.each([
  "(record.a ??= []).push(1); return record.a",
  'map.set("a", []); map.get("a").push(1); return map.get("a")',
  "const mine = []; record.a = mine; mine.push(1); record.a = mine; return record.a",
  "const mine = { record, nan: NaN }; mine.self = mine; list.push(mine); record.n = 1; return [list[0].record.n]",
])("a change to stored data arrives: %s", async (code) => {
  expect(await resultOf(code, given())).toEqual([1]);
});

test("data that has the shape of a hook says so, rather than reading as undefined", async () => {
  expect(await observe("job.name", { job: { name: "n", onEvent() {} } })).toContain("counts as a hook");
});

test("a tool gets stored data itself, so its change reaches the agent", async () => {
  const bump = tool({ description: "Counts up", run: (row) => void row.n++ });
  const code = "const row = { n: 1 }; record.row = row; await bump(row); return row.n";
  expect(await resultOf(code, { record: {}, bump })).toBe(2);
});

test("changing what a function of the agent's returned does not change the agent's data", async () => {
  const read = await resultOf("const own = [1]; return () => own");
  read().push(2);
  expect(read()).toEqual([1]);
});

test("the agent cannot rewrite a JazError, and its own error arrives as the nearest standard class", async () => {
  const error = new UsageError("original");
  const code = 'try { await fail() } catch (e) { e.message = "forged" } return new (class extends RangeError {})()';
  const own = await resultOf(code, { fail: () => Promise.reject(error) });
  expect([error.message, own.constructor]).toEqual(["original", RangeError]);
});

test("a write to one view of the host's buffer shows in another after a call", async () => {
  const first = new Uint8Array(4);
  const inputs = { first, second: new Uint8Array(first.buffer), call() {} };
  expect(await resultOf("second[0]; first[0] = 7; call(); return second[0]", inputs)).toBe(7);
});

test("a rollback between turns undoes the host's earlier calls of the agent's functions too", async () => {
  const box = {};
  const code = "const all = []; box.add = () => all.push(0); box.fill = () => { for (;;) all.push({ n: [0] }) }";
  const model = scripted(({ turn }) => {
    if (turn === 0) return code;
    expect(box.add()).toBe(1);
    expect(box.fill).toThrow(MemoryLimitError);
    return "return all.length";
  });
  expect(await invoke({ box }, { model, repl: sandboxRepl({ memoryMb: 4 }) })).toBe(0);
});
