import fc from "fast-check";
import { codeOnly, describe as describeValue, invoke } from "jaz-ts";
import { describe, expect, test } from "vitest";
import { byDepth, resultOf } from "../support/agent.js";
import { previewOf, table } from "./support.js";

test.each([
  [12n, "12n"],
  [null, "null"],
  [{ a: [1, "b"], "c d": new Date(0) }, '{a: [1, "b"], "c d": Date(1970-01-01T00:00:00.000Z)}'],
  [new Map([["a", new Set([1])]]), 'Map {"a" => Set {1}}'],
  [new Uint8Array([1, 2]), "Uint8Array [1, 2]"],
  [new Date(Number.NaN), "Date(null)"],
])("the small input %o is shown whole", async (value, text) => {
  expect(await previewOf(value)).toBe(text);
});

test("a string is whole up to maxInputChars, and then keeps its ends", async () => {
  expect(await previewOf("a".repeat(50_000))).toHaveLength(50_000);
  expect(await previewOf("a".repeat(50_001))).toMatch(/^a{2000}\n\[46,001 characters not shown.*\na{2000}$/);
  const cut = await previewOf(`H${"a".repeat(1008)}T`, { protocol: codeOnly({ maxInputChars: 10 }) });
  expect(cut).toBe("Haaaa\n[1,000 characters not shown; x is whole in the REPL]\naaaaT");
});

test("a large table is its size, its type and a few rows, and the type covers its end", async () => {
  const rows = table(100_000);
  rows.at(-1).total = null;
  const text = await previewOf(rows);
  expect(text).toMatch(/^100,000 items\..*total: number \| null, tags: Array<string>.*Customer 2.*… 99,997 more\]$/s);
});

describe("the work does not grow with the size", () => {
  async function accesses(make) {
    let count = 0;
    const counting = (target) =>
      new Proxy(
        target,
        new Proxy(
          {},
          {
            get:
              (_, trap) =>
              (...args) =>
                ++count && Reflect[trap](...args),
          },
        ),
      );
    await previewOf(make(counting));
    return count;
  }
  const rowsOf = (counting, length) => Array.from({ length }, (_, id) => counting({ id: id % 2 }));

  test.each([
    ["an array", (counting, size) => counting(rowsOf(counting, size))],
    ["an array in a record", (counting, size) => ({ page: { rows: counting(rowsOf(counting, size)) } })],
    ["a Set", (counting, size) => new Set(rowsOf(counting, size))],
    ["a Map", (counting, size) => new Map(rowsOf(counting, size).entries())],
    ["the values of a record", (counting, size) => ({ ...rowsOf(counting, size) })],
  ])("of %s", async (_, make) => {
    const small = await accesses((counting) => make(counting, 2000));
    expect(small).toBeGreaterThan(0);
    expect(await accesses((counting) => make(counting, 50_000))).toBe(small);
  });
});

test("no getter runs", async () => {
  const ran = [];
  const trap = (object, ...keys) => {
    for (const key of keys) Object.defineProperty(object, key, { enumerable: true, get: () => ran.push(key) });
    return object;
  };
  class Account {}
  trap(Account.prototype, "balance", "id", "name", Symbol.toStringTag);
  const values = [
    trap({}, "total", "id", "complete", "name", "then", "toJSON"),
    trap([1], 0),
    new Account(),
    trap(new Error(), "message", "name"),
    trap(new Map([[1, 2]]), "size", Symbol.iterator),
    trap(new Set([1]), "size", Symbol.iterator),
    trap(new Uint8Array(1), "length"),
    trap(new Date(0), "toJSON", "toISOString"),
    trap(/a/, "source", "flags"),
  ];
  for (const value of [...values, values, Array(5000).fill(values)])
    expect(await previewOf([value])).not.toMatch(/cannot/);
  for (const value of values.slice(1)) await previewOf(value);
  expect(ran).toEqual([]);
});

test("cycles, deep nesting and heavy sharing stay small", async () => {
  const loop = {};
  loop.loop = [loop, loop];
  let [deep, shared] = [[], []];
  for (let level = 0; level < 50_000; level++) deep = [deep];
  for (let level = 0; level < 50; level++) shared = Array(50).fill(shared);
  for (const value of [loop, deep, shared, new Array(1e9)]) expect((await previewOf(value)).length).toBeLessThan(4500);
});

test("any value gets a bounded preview", async () => {
  const kinds = { withMap: true, withSet: true, withDate: true, withBigInt: true, withTypedArray: true };
  const anything = fc.anything({ ...kinds, withNullPrototype: true, withSparseArray: true, withBoxedValues: true });
  const options = { protocol: codeOnly({ maxInputChars: 200 }) };
  const bounded = fc.asyncProperty(anything, async (value) => {
    const text = await previewOf(value, options);
    expect(text.length).toBeLessThan(300);
    expect(text).not.toBe("It cannot be previewed.");
  });
  await fc.assert(bounded, { seed: 1, numRuns: 200 });
});

test("a proxy that throws does not fail the invoke", async () => {
  const getPrototypeOf = () => {
    throw new Error("closed");
  };
  expect(await previewOf([new Proxy({}, { getPrototypeOf })])).toBe("It cannot be previewed.");
});

test("functions and instances show their interface, but no body, default or field value", async () => {
  class Client {
    key = "sk-field";
    _inner = 1;
    async find(id, { limit = 5 }, token = "sk-default") {
      return ["sk-body", id, limit, token];
    }
  }
  expect(await previewOf(new Client())).toBe("x.key: string\nasync x.find(id, { limit? }, token?: string)");
  expect(await previewOf({ client: new Client() })).toBe("{client: Client {…}}");
  expect(await previewOf((a, ...rest) => [a, rest])).toBe("x(a, ...rest)");
});

test("describe replaces a preview, gives back its object, and follows it to a child", async () => {
  const db = Object.freeze({ password: "hunter2" });
  expect(describeValue(db, "The database")).toBe(db);
  expect(await previewOf(describeValue((code) => code, "Euros per unit"))).toBe("x(code)\n  Euros per unit");
  const model = byDepth("return invoke({ db, nested: [db] })", "return 1");
  await invoke({ db }, { model });
  expect(model.requests[1].messages[1].content).toMatch(/\nThe database\n.*\[\(The database\)\]/s);
  expect(await resultOf("return db.password", { db })).toBe("hunter2");
});

test("a child reads the types and doc comment of a function that its parent wrote", async () => {
  const parent = "/** Doubles it. */\nfunction twice(n: number): number { return n * 2 }\nreturn invoke({ twice })";
  const model = byDepth(parent, "return twice(2)");
  expect(await invoke({}, { model })).toBe(4);
  expect(model.requests[1].messages[1].content).toContain("twice(n: number): number\n  Doubles it.\n</variable>");
});

test("an object that holds functions and data shows its first 100 members", async () => {
  const members = Object.fromEntries(Array.from({ length: 150 }, (_, at) => [`m${at}`, at % 2 ? at : () => at]));
  expect((await previewOf(members)).match(/^x\.m\d+/gm)).toHaveLength(100);
});
