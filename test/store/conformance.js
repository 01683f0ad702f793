import { invoke } from "jaz-ts";
import { BudgetExhaustedError, budgetPool } from "jaz-ts/hooks";
import { readTrace, record, replay, resume } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import { budgetIn, byTurn, dollarModel, echoTool, failureOf, gate, linesOf, put, run, unreliable } from "./support.js";

const long = Array.from({ length: 3_000 }, (_, at) => String.fromCodePoint(0x4e00 + ((at * 7919) % 20_000))).join("");
export const HOSTILE_IDS = [
  ...["", ".", "..", "../a", "/a", "a/b", "a\\b", "a-b", "a b", "a", "A", "a.", "a ", "con", "NUL.txt", "a:b", "a\nb"],
  ...["\0", "a\0", "\\u0000", "\ud800", "\ud801", "\ufffd", "\\ud800", "\u00e9", "e\u0301", "__proto__"],
  ...["'; DROP TABLE jaz_lines; --", '"', "%", "NULL", "{a,b}", `${long}1`, `${long}2`],
];

/** What every store must do. `newStore` gives an empty one. */
export function storeConformance(newStore) {
  describe("lines", () => {
    test("lines come back in order and unchanged, across writers", async () => {
      const store = newStore();
      const odd = ["null", '"NULL"', '{"a,b":"\\\\ \\" {}"}', JSON.stringify("é😀\u2028\0\ud800"), " 1 "];
      const many = [JSON.stringify("é".repeat(700_000)), ...Array.from({ length: 500 }, (_, at) => `${at}`)];
      expect(await linesOf(store, "a")).toEqual([]);
      for (const lines of [odd, many]) {
        const writer = await store.open("a");
        for (const line of lines) writer.append(line);
        await writer.close();
      }
      expect(await linesOf(store, "a")).toEqual([...odd, ...many]);
    });

    test("a line is written without a flush, and can be read while the id is held", async () => {
      const store = newStore();
      const writer = await store.open("a");
      writer.append("1");
      await expect.poll(() => linesOf(store, "a")).toEqual(["1"]);
      await writer.close();
    });

    test("a replace that nobody waits for keeps its place among the appends", async () => {
      const store = newStore();
      const [writer, lines] = [await store.open("a"), ["2", "3"]];
      writer.append("1");
      const replaced = writer.replace(lines);
      lines.push("9");
      writer.append("4");
      await writer.flush();
      expect(await linesOf(store, "a")).toEqual(["2", "3", "4"]);
      const emptied = writer.replace([]);
      writer.append("5");
      await Promise.all([writer.close(), replaced, emptied]);
      expect(await linesOf(store, "a")).toEqual(["5"]);
    });

    test("a read that has begun is not changed by later writes", async () => {
      const store = newStore();
      const lines = ["a", "b", "c"].map((letter) => JSON.stringify(letter.repeat(600_000)));
      await put(store, "a", lines);
      const seen = [];
      for await (const line of store.read("a")) {
        if (seen.push(line) > 1) continue;
        const writer = await store.open("a");
        writer.append("1");
        await writer.replace(["2"]);
        await writer.close();
      }
      expect(seen).toEqual(lines);
    });

    test("hostile ids are all distinct", async () => {
      const store = newStore();
      const writers = await Promise.all(HOSTILE_IDS.map((id) => store.open(id)));
      for (const [at, writer] of writers.entries()) writer.append(`${at}`);
      await Promise.all(writers.map((writer) => writer.close()));
      const found = await Promise.all(HOSTILE_IDS.map((id) => linesOf(store, id)));
      expect(found).toEqual(HOSTILE_IDS.map((_, at) => [`${at}`]));
    });
  });

  describe("writers", () => {
    test("one of many gets an id, and keeps it through a replace", async () => {
      const store = newStore();
      const writers = (await Promise.all(Array.from({ length: 10 }, () => store.open("a")))).filter(Boolean);
      expect(writers).toHaveLength(1);
      for (const lines of [["1"], []]) {
        await writers[0].replace(lines);
        expect(await store.open("a")).toBeUndefined();
      }
      await writers[0].close();
    });

    test("a closed writer writes nothing, and closing it again does not free its successor's id", async () => {
      const store = newStore();
      const first = await store.open("a");
      await first.close();
      const second = await store.open("a");
      expect(() => first.append("1")).toThrow(/closed/);
      await expect(first.replace(["1"])).rejects.toThrow(/closed/);
      await first.close();
      expect([await store.open("a"), await linesOf(store, "a")]).toEqual([undefined, []]);
      await second.close();
    });

    test("a revision lasts until the lines change, and never comes back for other lines of the same size", async () => {
      const [store, revisions] = [newStore(), []];
      for (let n = 10; n < 30; n++) {
        const writer = await store.open("a");
        if (revisions.length > 0) expect(writer.revision).toBe(revisions.at(-1));
        await writer.replace(n % 2 ? [`${n}`] : []);
        if (n % 2 === 0) writer.append(`${n}`);
        await writer.flush();
        revisions.push(writer.revision);
        await writer.close();
      }
      expect(new Set(revisions).size).toBe(20);
    });
  });

  describe("journals", () => {
    test("a recorded run is read, replayed and resumed with no call made again, and never overwritten", async () => {
      const [journal, { echo, calls }] = [{ store: newStore(), id: "../run" }, echoTool()];
      const model = byTurn("print(await echo(1))", "return echo(2)");
      for (const hook of [record, replay, resume]) {
        expect(await invoke({ echo }, { model, hooks: [hook(journal)] })).toBe(2);
      }
      const error = await failureOf(run(model, record(journal)));
      expect([error.name, error.message]).toEqual(["JournalError", expect.stringMatching(/never overwrites/)]);
      expect([model.requests.length, calls.length, (await readTrace(journal)).roots.length]).toEqual([2, 2, 1]);
    });

    test("a hook reads its journal again only after another has written to it", async () => {
      const [inner, model] = [newStore(), byTurn("return n")];
      const store = unreliable(inner);
      const [mine, theirs] = [resume({ store, id: "a" }), resume({ store: inner, id: "a" })];
      for (const n of [1, 2, 3]) await invoke({ n }, { model, hooks: [mine] });
      expect(store.reads).toBe(1);
      for (const hook of [theirs, mine]) await invoke({ n: 4 }, { model, hooks: [hook] });
      expect([store.reads, model.requests.length]).toEqual([2, 4]);
    });

    test("a second hook is refused until the first one's run has ended", async () => {
      const [journal, asked, answer] = [{ store: newStore(), id: "a" }, gate(), gate()];
      const first = run(
        dollarModel(() => asked.open() ?? answer.opened),
        resume(journal),
      );
      await asked.opened;
      expect((await failureOf(run(byTurn(), resume(journal)))).message).toMatch(/"a" .* is being written by another/);
      answer.open("return 1");
      expect([await first, await run(byTurn(), resume(journal))]).toEqual([1, 1]);
    });
  });

  describe("budgets", () => {
    test("concurrent runs with a pool each share one ceiling, and wait for what others leave", async () => {
      const [store, model] = [newStore(), dollarModel()];
      const runs = Array.from({ length: 12 }, () => run(model, budgetPool({ usd: 6, store, key: "ann" })));
      const refused = (await Promise.allSettled(runs)).filter(({ reason }) => reason instanceof BudgetExhaustedError);
      expect([model.requests.length, refused.length]).toEqual([5, 7]);
      expect(await budgetIn(store, "ann")).toEqual({
        spent: { usd: 5, calls: 5, tokens: 50 },
        unmetered: 0,
        reservations: {},
      });
    });

    test("a $1 call counts once, however often its journal is resumed under a new pool", async () => {
      const [store, model, totals] = [newStore(), dollarModel(), []];
      for (const id of ["ann", "ann", "ann", "other", "ann"]) {
        const pool = budgetPool({ usd: 10, store, key: "ann" });
        await pool.readSpent();
        await run(model, pool, resume({ store, id }));
        totals.push(pool.spent.usd);
      }
      expect(totals).toEqual([1, 1, 1, 2, 2]);
    });
  });
}
