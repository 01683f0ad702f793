import { inspect } from "node:util";
import { describe as describeTo, invoke, readonly, tool, UsageError } from "jaz-ts";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { expect, test } from "vitest";
import { byDepth, observe, play, resultOf } from "../support/agent.js";
import { linesOf, recorded, replayed } from "../trace/support.js";

const table = (length) => Array.from({ length }, (_, id) => ({ id, region: `r${id % 7}` }));
const openingOf = async (inputs, options) => (await play("return 0", inputs, options)).model.requests[0].messages;

class Account {
  balance = 1;
  empty() {
    this.balance = 0;
  }
}

test.each([
  [5, /but was given number/],
  [null, /but was given null/],
  [new Date(), /but was given an instance of Date/],
  [() => {}, /data is a function/],
  [new Account(), /data is an instance of Account/],
  [[{ ok: 1 }, { save() {} }], /data\[1\]\.save is a function/],
  [{ "a b": new Map([[1, new Account()]]) }, /data\["a b"\]\.values\(\)\[0\] is an instance of Account/],
  [Object.defineProperty({}, "total", { get: () => 1, enumerable: true }), /data\.total is a getter/],
  [[new Proxy({}, {})], /data\[0\] is a proxy/],
])("what is not plain data is refused, with its path: %#", (data, message) => {
  expect(() => readonly(data)).toThrow(UsageError);
  expect(() => readonly(data)).toThrow(message);
});

test("an instance beyond what the check looks at cannot be changed either", async () => {
  const rows = [...table(5000), new Account()];
  const { seen } = await play(["rows.at(-1).balance = 0", "rows.at(-1).empty()", "return 0"], { rows: readonly(rows) });
  expect(seen).toEqual([expect.stringContaining("read-only"), expect.stringContaining("read-only")]);
  expect(rows.at(-1).balance).toBe(1);
});

test("the host can read the result like the data, frozen or not, and sees its own later changes", () => {
  const data = Object.freeze({ rows: table(2), index: new Map([["a", Object.freeze({ n: 1 })]]) });
  const view = readonly(data);
  data.rows.push({ id: 2 });
  expect([readonly(view) === view, view.rows.length, view.index.get("a").n, [...view.index.keys()]]).toEqual([
    true,
    3,
    1,
    ["a"],
  ]);
  expect([JSON.stringify(view), inspect(view)]).toEqual([JSON.stringify(data), inspect(data)]);
  expect(() => view.rows.pop()).toThrow(/read-only/);
});

test("the prompt previews the data as usual, and says which variables are read-only", async () => {
  const given = { rows: table(500), index: new Map([["a", 1]]), notes: describeTo([1], "The notes") };
  const views = Object.fromEntries(Object.entries(given).map(([name, data]) => [name, readonly(data)]));
  const [, plain] = await openingOf({ ...given, shop: { tags: new Set([1]) }, other: [1] });
  const [, user] = await openingOf({ ...views, shop: { tags: readonly(new Set([1])) }, other: [1] });
  const note = "Read-only at every depth, so copy before you sort or change: rows, index, notes, data in shop.\n";
  expect(user.content).toBe(note + plain.content);
  expect((await openingOf({}, { scope: { rows: views.rows } }))[0].content).toMatch(/Read-only .*: rows\./);
});

test("data that a tool makes read-only for its own sub-invoke stays live for the agent that called it", async () => {
  const rows = table(3);
  const count = tool({ description: "Counts", run: () => invoke({ rows: readonly(rows) }) });
  const model = byDepth("rows[0].id = await count(); return 0", "return rows.length");
  await invoke({ rows, count }, { model });
  expect(rows[0].id).toBe(3);
});

test("rows from the sandbox stay read-only in a sub-invoke that runs natively", async () => {
  const rows = table(3);
  const model = byDepth(
    "return invoke({ picked: { best: rows[1] } })",
    "try { picked.best.id = 9 } catch (error) { return error.message }",
  );
  const options = { model, repl: sandboxRepl(), byDepth: { 2: { repl: nativeRepl() } } };
  expect([await invoke({ rows: readonly(rows) }, options), rows[1].id]).toEqual([
    expect.stringMatching(/read-only/),
    1,
  ]);
});

test("a tool's read-only result is read-only in a replay too", async () => {
  const code = "const rows = await load(); try { rows[1].id = 9 } catch (error) { return [rows[1].id, error.name] }";
  const inputs = (run) => ({ load: tool({ description: "Loads", run }) });
  const { path, value } = await recorded(
    code,
    inputs(() => readonly(table(3))),
  );
  expect([
    value,
    await replayed(
      path,
      inputs(() => []),
    ),
  ]).toEqual([
    [1, "TypeError"],
    [1, "TypeError"],
  ]);
});

test("a journal knows a read-only input by its data", async () => {
  const data = () => ({ rows: table(3), index: new Map([["a", 1]]) });
  const { path } = await recorded("return data.rows.length", { data: data() });
  const digests = (file) => linesOf(file).flatMap(({ inputs = [] }) => inputs.map(({ digest }) => digest));
  const second = await recorded("return data.rows.length", { data: readonly(data()) });
  expect(digests(second.path)).toEqual([expect.any(String)]);
  expect(digests(second.path)).toEqual(digests(path));
  expect(await replayed(path, { data: readonly(data()) })).toBe(3);
  await expect(replayed(second.path, { data: readonly({ ...data(), index: new Map() }) })).rejects.toThrow(/data/);
});

test("the agent's own frozen objects are copied out, and their errors are the engine's", async () => {
  const rows = table(100);
  const code =
    "const all = [...rows]; return Array.from({ length: 50 }, (_, n) => [Object.freeze({ id: n }), all[n + 50]])";
  const pairs = await resultOf(code, { rows: readonly(rows) });
  expect(pairs.filter(([own, row], n) => rows.includes(own) || row !== rows[n + 50])).toEqual([]);
  expect(await observe("Object.freeze({ a: 1 }).a = 2")).not.toMatch(/Copy it first/);
});

test("the source of a function with a catch block or a spread still runs on its own", async () => {
  const code =
    "const f = () => { try { null.x } catch (e) { const o = { e }; return { ...o }.e.name } }; return new Function('return ' + f)()()";
  expect([await resultOf(code), (await recorded(code)).value]).toEqual(["TypeError", "TypeError"]);
});

test("the check for plain data covers the first 1,000 members of a collection", () => {
  expect(() => readonly([...Array(999).fill(0), new Account()])).toThrow("data[999] is an instance of Account");
  expect(() => readonly([...Array(1000).fill(0), new Account()])).not.toThrow();
});
