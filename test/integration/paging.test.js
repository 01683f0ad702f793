import { sandboxRepl } from "jaz-ts/repl";
import { expect, test } from "vitest";
import { resultOf } from "../support/agent.js";

const table = (length) => Array.from({ length }, (_, id) => ({ id, region: `r${id % 7}`, amount: id % 100 }));

test("a change by the host in the middle of a loop is seen at once, wherever in a page it falls", async () => {
  const code = "rows[0]; await 0; return rows.map((row, n) => (n === at && rotate(), row.id))";
  for (let at = 0; at < 30; at++) {
    const rows = table(90);
    const ids = await resultOf(code, { at, rows, rotate: () => void rows.push(rows.shift()) });
    expect(ids).toEqual(ids.map((_, n) => (n <= at ? n : (n + 1) % 90)));
  }
});

test("a change by the host between turns, or while the agent waits, is seen", async () => {
  const rows = table(5000);
  const raise = () => void rows.forEach((row) => void row.amount++);
  const hooks = [{ name: "raise", execEnter: ({ turn }) => void (turn === 1 && raise()) }];
  const replies = [
    "const total = () => rows.reduce((sum, row) => sum + row.amount, 0); const totals = [total()]",
    "totals.push(total()); await later(); return [...totals, total()]",
  ];
  const later = () => Promise.resolve().then(raise);
  expect(await resultOf(replies, { rows, later }, { hooks })).toEqual([247_500, 252_500, 257_500]);
});

test("reading one row touches no other", async () => {
  const rows = table(100_000);
  const touched = new Set();
  const spy = (at) => Object.defineProperty(rows, at, { get: () => touched.add(at) && { id: at } });
  for (const at of [50_000, 69_999, 70_000, 70_001]) spy(at);
  const hooks = [{ name: "forget the preview", execEnter: () => void touched.clear() }];
  // On another thread, a turn that a busy machine delays past its slice has the whole list copied for it.
  const repl = sandboxRepl({ thread: "caller" });
  expect(await resultOf("return rows[70000].id", { rows }, { hooks, repl })).toBe(70_000);
  expect([...touched]).toEqual([70_000]);
});

test("a table larger than the sandbox's memory can be walked", async () => {
  const repl = sandboxRepl({ memoryMb: 8, timeoutMs: 60_000 });
  const code = "let sum = 0; for (const row of rows) sum += row.amount; return sum";
  expect(await resultOf(code, { rows: table(100_000) }, { repl })).toBe(4_950_000);
});
