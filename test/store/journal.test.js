import { invoke, UsageError } from "jaz-ts";
import { budgetPool } from "jaz-ts/hooks";
import { memoryStore } from "jaz-ts/store";
import { readTrace, record, replay, resume } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { byTurn, echoTool, failureOf, linesOf, put, run, unreliable } from "./support.js";

test("a store that is down stops the run before the model, and the same hook goes on once it is back", async () => {
  for (const make of [record, resume]) {
    const [store, model] = [unreliable(memoryStore()), byTurn("return 1")];
    const hook = make({ store, id: "a" });
    store.down = true;
    const { name, message } = await failureOf(run(model, hook));
    expect([name, message, model.requests]).toEqual([
      "JournalError",
      'The journal "a" of the store unreliable cannot be opened: the cable is out.',
      [],
    ]);
    store.down = false;
    expect(await run(model, hook)).toBe(1);
  }
});

test("a store that fails in mid-run stops it before its next tool call, and the same hook resumes it", async () => {
  const [store, { echo, calls }, faults] = [unreliable(memoryStore()), echoTool(), [true]];
  const cut = () => {
    store.down = faults.pop() ?? false;
  };
  const model = byTurn("await echo(1); cut(); return echo(2).catch(() => 0)");
  const options = { model, hooks: [resume({ store, id: "a" })] };
  const { name, message } = await failureOf(invoke({ echo, cut }, options));
  expect([name, message, calls.length]).toEqual(["JournalError", expect.stringMatching(/the cable is out/), 1]);
  store.down = false;
  expect(await invoke({ echo, cut }, options)).toBe(2);
  expect([calls.map(({ argument }) => argument), model.requests.length]).toEqual([[1, 2], 1]);
});

test("a store that gives no revision is read for every run", async () => {
  const [inner, model] = [memoryStore(), byTurn("return n")];
  const open = async (id) => ({ ...(await inner.open(id)), revision: undefined });
  const [mine, theirs] = [{ ...inner, open }, inner].map((store) => resume({ store, id: "a" }));
  await invoke({ n: 1 }, { model, hooks: [mine] });
  for (const hook of [theirs, mine]) await invoke({ n: 2 }, { model, hooks: [hook] });
  expect(model.requests).toHaveLength(2);
});

test("record adds its own later runs, and refuses another's journal every time", async () => {
  const [journal, model] = [{ store: memoryStore(), id: "a" }, byTurn("return 1")];
  const [first, second] = [record(journal), record(journal)];
  for (let n = 0; n < 2; n++) {
    await run(model, first);
    await expect(run(model, second)).rejects.toThrow(/never overwrites/);
  }
  expect((await readTrace(journal)).roots).toHaveLength(2);
});

test("a damaged journal is refused every time, and left as it is", async () => {
  const journal = { store: memoryStore(), id: "a" };
  const [hook, lines] = [resume(journal), ['{"type":"jaz-ts journal","version":1}', '{"type":"nap"}']];
  await put(journal.store, "journal/a", lines);
  for (const attempt of [hook, hook, replay(journal)]) {
    await expect(run(byTurn("return 1"), attempt)).rejects.toThrow(/damaged at line 2/);
  }
  expect(await linesOf(journal.store, "journal/a")).toEqual(lines);
});

test("a missing journal, a store that is down and a bad location are named", async () => {
  const store = unreliable(memoryStore());
  await expect(readTrace({ store, id: "a" })).rejects.toThrow(/"a" .* there is no such journal/);
  store.down = true;
  await expect(run(byTurn(), replay({ store, id: "a" }))).rejects.toThrow(/cannot be read: the cable is out/);
  for (const bad of [{}, { store }, { id: "a" }, { store, id: "" }, { store, id: 1 }, { store, id: "a", key: "b" }]) {
    expect(() => resume(bad)).toThrow(UsageError);
  }
});

test("an id has up to 256 characters, and a journal and a budget may have the same one", async () => {
  const [store, id] = [memoryStore(), "x".repeat(256)];
  const pool = budgetPool({ calls: 5, store, key: id });
  await run(byTurn("return 1"), record({ store, id }), pool);
  expect([(await readTrace({ store, id })).roots.length, (await pool.readSpent()).calls]).toEqual([1, 1]);
  expect(() => record({ store, id: `${id}x` })).toThrow(UsageError);
  expect(() => budgetPool({ calls: 5, store, key: `${id}x` })).toThrow(UsageError);
});
