import { expect, test } from "vitest";
import { bytesOf, file, fixture, read, readPath, refusal } from "./support.js";

const ORDERS = [
  { id: 1, city: "Köln", total: 90, sent: new Date("2024-03-31T02:30Z") },
  { id: 2, city: null, total: 90.14, sent: null },
];

test.each(["pandas-snappy", "pandas-gzip", "pandas-brotli", "pandas-lz4", "pyarrow-v2", "polars", "duckdb"])(
  "%s gives the same plain rows",
  async (writer) => {
    const { value, notes } = await readPath(fixture(`orders-${writer}.parquet`));
    expect([value, notes]).toEqual([ORDERS, expect.stringMatching(/given as UTC/)]);
  },
);

test("it is known by its content, as in a pipe", async () => {
  expect((await read(bytesOf("orders-polars.parquet"), "part-0")).value).toEqual(ORDERS);
});

test("no digit or unit is lost in silence, at any depth", async () => {
  const { value, notes } = await readPath(fixture("types-pyarrow.parquet"));
  const columns = new Map(Object.keys(value[0]).map((name) => [name, value.map((row) => row[name])]));
  expect([...columns]).toEqual([
    ["big", ["1", "9223372036854775807"]],
    ["price", [19.99, -0.07]],
    ["wide", ["10", "1234567890123456789.01"]],
    ["day", [new Date("2024-02-29"), new Date("2024-02-29")]],
    ["zoned", [new Date("2024-01-01T10:00:00.001Z"), null]],
    ["opens", ["09:30:00", "23:59:59.25"]],
    ["took", ["36:00:00", null]],
    ["blob", [new Uint8Array([255, 0]), null]],
    ["items", [[{ n: 2, price: 0.1 }], []]],
    ["counts", [{ a: 1 }, null]],
    ["__proto__", ["x", "y"]],
  ]);
  expect(notes).toMatch(/cut to milliseconds.*column "big" is text.*column "wide" is text/s);
  expect(value[0].day).not.toBe(value[1].day);
});

test("DuckDB's own types are read", async () => {
  const { value, notes } = await readPath(fixture("types-duckdb.parquet"));
  expect(notes).toMatch(/null for dates in column "until"/);
  expect(value).toEqual([
    {
      price: 12.5,
      id: "00000000-0000-0000-0000-000000000001",
      span: { months: 1, days: 2, milliseconds: 3000 },
      grid: [[1, null], []],
      kind: "b",
      doc: { a: 1 },
      by_price: { 1.5: 2 },
      by_day: { "2024-02-29T00:00:00.000Z": 2 },
      until: null,
    },
  ]);
});

const columnsOf = (rows) => Object.keys(rows[0]).map((name) => [name, ...rows.map((row) => row[name])]);

test("the index and the periods that pandas describes in the footer are rebuilt", async () => {
  const { value, notes } = await readPath(fixture("periods-pandas.parquet"));
  expect(columnsOf(value)).toEqual([
    ["id", 942, 17],
    ["Y", "1969", "1970"],
    ["Q-MAR", "1970Q3", "1970Q4"],
    ["M", "1969-12", "1970-01"],
    ["D", "1969-12-31", "1970-01-01"],
    ["h", "1969-12-31 00:00", "1969-12-31 01:00"],
    ["W", 1, 2],
  ]);
  expect(notes).toMatch(/column "W" has periods .* ordinals/);
});

test.each([
  ["stale-index", [{ n: 2 }], /left out the pandas index "year"/],
  ["bad-metadata", [{ n: 1 }, { n: 2 }], /could not read its pandas metadata/],
])("a footer with %s costs no rows and invents none", async (name, value, note) => {
  expect(await readPath(fixture(`${name}.parquet`))).toEqual({ value, notes: expect.stringMatching(note) });
});

test("JSON keeps its long ids and its invalid cells, and a duration in a list its unit", async () => {
  const { value, notes } = await readPath(fixture("nested-pyarrow.parquet"));
  expect(value).toEqual([
    { doc: { id: "12345678901234567890", n: 1 }, laps: [{ n: 1, took: "01:00:00" }] },
    { doc: "{a", laps: [] },
  ]);
  expect(notes).toMatch(/"doc", kept 1 number as text.*\n.*kept 1 cell as text.* not valid JSON/);
});

test("Polars' 128-bit integers are read, and so are the durations beside them", async () => {
  expect(columnsOf((await readPath(fixture("int128-polars.parquet"))).value)).toEqual([
    ["signed", 5, -7],
    ["unsigned", "1", String(2n ** 128n - 1n)],
    ["took", "24:00:00", null],
  ]);
});

test("a VARIANT keeps the scale of its decimals and the digits of its ids", async () => {
  const { value, notes } = await readPath(fixture("variant-duckdb.parquet"));
  expect(value.map(({ v }) => v)).toEqual([
    { price: 19.99, value: 0, tags: [0.5], id: "1234567890123456789" },
    { price: 20.01, value: 2, tags: [1.5], id: "1234567890123456788" },
    ["1234567890123456789"],
    12.34,
    expect.closeTo(1.23456789012345, 13),
  ]);
  expect(notes).toMatch(/kept 1 number as text.*may be rounded.*a field in column "v" is text/s);
});

test.each([
  ["many-rows", /over 2,000,000 rows/],
  ["long-list", /over 10,000,000 cells/],
  ["long-text", /larger than 50 MB once decompressed/],
  ["repeated-text", /larger than 50 MB once decompressed/],
])("a small file that expands to %s is refused", async (name, cause) => {
  expect(await refusal(fixture(`${name}.parquet`))).toMatch(cause);
});

test.each(["", "a,b\0", bytesOf("orders-duckdb.parquet").subarray(0, 400)])(
  "a damaged file is refused: %#",
  async (content) => {
    expect(await refusal(file("a.parquet", content))).toMatch(/cannot be read as a Parquet file/);
  },
);
