import { readonly } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { expect, test } from "vitest";
import { bothWays, table, traffic } from "../repl/tables-support.js";
import { play, resultOf } from "../support/agent.js";

const TOTAL = "reduce((sum, row) => sum + row.amount, 0)";

test.each([1, 2])("agent code sees what plain Node would, whoever changes the rows: seed %i", async (seed) => {
  const [actual, expected] = await bothWays(seed, sandboxRepl());
  expect(actual).toEqual(expected);
});

test("rows that have not changed are not sent again, in a later turn or after a call", async () => {
  const replies = [`rows.${TOTAL}`, `rows.${TOTAL}`, `raise(); return rows.${TOTAL}`];
  const rows = table(5000);
  const { value, turns } = await traffic(replies, { rows, raise: () => void rows[2500].amount++ });
  expect(value).toBe(247_501);
  expect(turns[0].chars).toBeGreaterThan(40_000);
  expect(Math.max(turns[1].chars, turns[2].chars)).toBeLessThan(turns[0].chars / 10);
});

test.each([
  ["a sorted copy", "const held = [...rows].sort((a, b) => a.amount - b.amount)", `held.${TOTAL}`],
  ["spread copies", "const held = [...rows]", `held.map((row) => ({ ...row })).${TOTAL}`],
  ["records inside rows", "0", `nested.map((row) => row.inner).${TOTAL}`],
  ["lists inside rows", "0", `nested.map((row) => ({ amount: row.pair[1] })).${TOTAL}`],
  ["the values of a map", "0", `[...index.values()].${TOTAL}`],
  ["lookups in a map", "0", `rows.map((row) => index.get(row.id)).${TOTAL}`],
])("%s cost far fewer requests than there are rows", async (_, first, total) => {
  const rows = table(5000);
  const nested = rows.map((inner) => ({ inner, pair: [0, inner.amount] }));
  const index = new Map(rows.map((row) => [row.id, row]));
  const { value, turns } = await traffic([first, `return ${total}`], { rows, nested, index });
  expect(value).toBe(247_500);
  expect(turns[1].requests).toBeGreaterThan(1);
  expect(turns[1].requests).toBeLessThan(500);
});

test("a loop that calls the host for each row fetches no more than it reads", async () => {
  const code = "for (const row of held) note(row.amount); return 0";
  const { turns } = await traffic(["const held = [...rows]", code], { rows: table(1000), note() {} });
  expect(turns[1].requests).toBeLessThan(2010);
  expect(turns[1].chars).toBeLessThan(20_000);
});

test("read-only rows are not asked about again, even after a call", async () => {
  const code = `note(); return rows.${TOTAL}`;
  const { turns } = await traffic([`rows.${TOTAL}`, code], { rows: readonly(table(5000)), note() {} });
  expect(turns[1].requests).toBeLessThan(5);
});

test("one row of a large read-only table is all that is sent", async () => {
  const { value, turns } = await traffic(["return rows[70000].id"], { rows: readonly(table(100_000)) });
  expect([value, turns[0].chars < 500]).toEqual([70_000, true]);
});

test("a field that the agent changed and the host changed back is seen", async () => {
  const rows = table(100);
  const replies = [`const held = [...rows]; held.${TOTAL}; held[50].amount = 0`, `restore(); return held.${TOTAL}`];
  expect(await resultOf(replies, { rows, restore: () => void Object.assign(rows[50], { amount: 50 }) })).toBe(4950);
});

test("a change that was sent in a turn that is then undone is sent again", async () => {
  const rows = table(100);
  const bomb = "const all = []; for (;;) all.push(new Uint8Array(1e6))";
  const { value, seen } = await play(
    ["const held = [...rows]", `raise(); held.${TOTAL}; ${bomb}`, `return held.${TOTAL}`],
    { rows, raise: () => void rows[50].amount++ },
    { repl: sandboxRepl({ memoryMb: 16 }) },
  );
  expect([value, seen[1]]).toEqual([4951, expect.stringContaining("put back")]);
});

test("a spread copy of a row is the agent's own, and runs the row's getters", async () => {
  const rows = table(100);
  Object.defineProperty(rows[60], "late", { get: () => "got", enumerable: true });
  const code =
    "const copies = rows.map((row) => ({ ...row })); copies[50].id = 0; return [rows[50].id, copies[60].late]";
  expect(await resultOf(code, { rows })).toEqual([50, "got"]);
});

test("a list that shrinks between two pages leaves no rows behind", async () => {
  const rows = table(200);
  // A page reads an element without counting as a call, like host code that runs between two requests.
  const shrink = () => Object.assign(rows, { length: 50 }) && { id: 30 };
  const arm = () => void Object.defineProperty(rows, 30, { get: shrink });
  const code = `arm(); for (let at = 150; at < 170; at++) rows[at];
    return Array.from(rows, (row) => row.id).concat(rows[165] ?? [])`;
  const ids = await resultOf(code, { rows, arm });
  expect(ids).toEqual([...Array(50).keys()]);
});
