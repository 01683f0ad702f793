import { readonly } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { describe, expect, test } from "vitest";
import { bothWays, table, traffic } from "../repl/tables-support.js";
import { play, resultOf } from "../support/agent.js";

const KINDS = [
  ["live", (rows) => rows],
  ["read-only", readonly],
];

describe.each(["quickjs", "v8"])("%s", (engine) => {
  const repl = (options) => sandboxRepl({ engine, timeoutMs: 120_000, ...options });

  test("agent code sees what plain Node would, whoever changes the rows", async () => {
    for (let seed = 3; seed < 15; seed++) {
      const [actual, expected] = await bothWays(seed + (engine === "v8" ? 100 : 0), repl());
      expect({ seed, ...actual }).toEqual({ seed, ...expected });
    }
  });

  test.each(KINDS)(
    "a %s table larger than memory can be walked, and held rows keep their identity",
    async (_, give) => {
      const rows = table(200_000);
      const walk = "sum = 0; for (const row of rows) sum += row.amount;";
      const replies = [
        `let sum; const held = rows.slice(0, 500); ${walk}`,
        `${walk} return [sum, held[99], held[99] === rows[99]]`,
      ];
      const [sum, row, same] = await resultOf(replies, { rows: give(rows) }, { repl: repl({ memoryMb: 8 }) });
      expect([sum, row === rows[99], same]).toEqual([9_900_000, true, true]);
    },
  );

  test.each(KINDS)("a %s table of long texts or of nested rows can be walked in little memory", async (_, give) => {
    const texts = table(10_000).map(({ id }) => ({ id, text: String(id).padEnd(4000, "x") }));
    const nested = table(20_000).map(({ id }) => ({ id, inner: { one: 1 }, tags: [1] }));
    const code = `let sum = 0; for (const { text } of texts) sum += text.length;
      for (const { inner } of nested) sum += inner.one; return sum`;
    const inputs = { texts: give(texts), nested: give(nested) };
    expect(await resultOf(code, inputs, { repl: repl({ memoryMb: 8 }) })).toBe(40_020_000);
  });

  test.each(KINDS)("holding twice as many %s rows takes about twice the traffic", async (_, give) => {
    const hold = async (count) => {
      const options = { repl: repl({ memoryMb: 64 }) };
      const { value, turns } = await traffic(
        ["return rows.filter((row) => row.id >= 0).length"],
        { rows: give(table(count)) },
        options,
      );
      expect(value).toBe(count);
      return turns[0];
    };
    const [few, many] = [await hold(60_000), await hold(120_000)];
    expect(many.requests).toBeLessThan(2.5 * few.requests);
    expect(many.chars).toBeLessThan(2.5 * few.chars);
  });

  test.each(KINDS)(
    "holding more %s rows than fit ends at the memory limit, and the next turn works",
    async (_, give) => {
      const replies = ["const all = [...rows]; all.length", "return rows[5].id"];
      const { seen, value } = await play(replies, { rows: give(table(1_000_000)) }, { repl: repl({ memoryMb: 16 }) });
      expect([seen[0], value]).toEqual([expect.stringContaining("MemoryLimitError"), 5]);
    },
  );

  test("stops in the middle of walks lose no row that the code holds", async () => {
    const rows = table(100_000);
    const stopped = Array.from({ length: 8 }, () => "for (;;) for (const row of rows) row.id");
    const patient = "// timeout: 60\n";
    const replies = [
      `${patient}const held = rows.slice(0, 5000)`,
      ...stopped,
      `${patient}return [held, held.every((row, at) => row === rows[at] && row.id === at)]`,
    ];
    const options = { repl: repl({ memoryMb: 8, timeoutMs: 150, maxTimeoutMs: 60_000 }) };
    const [held, same] = await resultOf(replies, { rows }, options);
    expect([same, held.every((row, at) => row === rows[at])]).toEqual([true, true]);
  });

  test("a write beside a large read-only table is checked against all of it", async () => {
    const [rows, box] = [table(600_000), {}];
    const replies = ["box.count = rows.length", "last().id = 0", "return 0"];
    const { seen } = await play(replies, { rows: readonly(rows), box, last: () => rows.at(-1) }, { repl: repl() });
    expect([box.count, rows.at(-1).id, seen[1]]).toEqual([600_000, 599_999, expect.stringContaining("read-only")]);
  });
});
