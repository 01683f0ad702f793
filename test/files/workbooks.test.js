import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { bytesOf, file, fixture, read, readPath, refusal } from "./support.js";

const ORDERS = [
  {
    ...{ city: "Köln", zip: "01067", total: 90, paid: true, opens: "09:30:00", took: "36:00:00" },
    day: new Date("2024-03-31T00:00Z"),
    // This time does not exist in Berlin, where the clocks went forward.
    sent: new Date("2024-03-31T02:30Z"),
  },
  {
    ...{ city: "Oslo", zip: "00150", total: 90.14, paid: false, opens: "00:00:00", took: "1452:00:00" },
    day: new Date("1999-12-31T00:00Z"),
    sent: null,
  },
];

test.each(["openpyxl", "libreoffice", "1904", "iso-dates"])(
  "dates, times and codes are the same in every time zone: %s",
  async (writer) => {
    onTestFinished(() => vi.unstubAllEnvs());
    for (const zone of ["Europe/Berlin", "America/Los_Angeles"]) {
      vi.stubEnv("TZ", zone);
      expect(new Date(0).getTimezoneOffset()).not.toBe(0);
      const { value, notes } = await readPath(fixture(`orders-${writer}.xlsx`));
      expect(value).toEqual({ Orders: ORDERS });
      expect(notes).toMatch(/given as UTC/);
    }
  },
);

test("a workbook may be in a gzip file", async () => {
  expect((await read(gzipSync(bytesOf("orders-openpyxl.xlsx")), "a.xlsx.gz")).value).toEqual({ Orders: ORDERS });
});

describe("a workbook as people lay it out", () => {
  let report;
  beforeAll(async () => {
    report = await readPath(fixture("report.xlsx"));
  });

  test("a merged title is skipped, and a total is pointed out", () => {
    expect(report.value.Titled[0]).toEqual({ city: "Oslo", n: 1 });
    expect(report.notes).toMatch(/sheet "Titled": skipped 1 row .* "Sales report".*\n.*kept row 5 .* a total/);
  });

  test("a merged label is repeated, a merged number is counted once, and a hidden row is kept", () => {
    expect(report.value.Merged).toEqual([
      { region: "North", city: "Oslo", fee: 5 },
      { region: "North", city: "Bergen", fee: null },
      { region: "South", city: "Rome", fee: 7 },
    ]);
    expect(report.notes).toMatch(/1 hidden row.*\n.*repeated .* A2.*\n.*number .* C2/);
  });

  test("headings under a merged one keep its name", () => {
    expect(report.value.Grouped).toEqual([{ city: "Oslo", "2023 H1": 1, "2023 H2": 2, "2024 H1": 3, "2024 H2": 4 }]);
    expect(report.notes).toMatch(/"Pivot": a heading in row 1 spans several columns/);
  });

  test("text becomes a number or a date only if that is certain, and a currency is no date format", () => {
    expect(report.value.Types).toEqual([
      { count: 12, mixed: 1, zip: "01067", price: 19.99, iso: new Date("2024-02-01"), local: "01/02/2024" },
      { count: 3.5, mixed: "n/a", zip: "10115", price: 5, iso: new Date("2024-03-01"), local: "03/04/2024" },
    ]);
    expect(report.notes).toMatch(/"count" had numbers stored as text.*"mixed" has text.*"local" stays text/s);
  });

  test("a sheet that is a chart, is no table, is hidden or has only a distant format does not stop the others", () => {
    expect(report.value.Cover.map(Object.values)).toEqual([
      ["Prepared for the board", null],
      ["Pages", 12],
      ["Copies", 3],
    ]);
    expect([report.value.Rates, report.value.Empty]).toEqual([[{ rate: 0.19 }], []]);
    expect(report.notes).toMatch(/"Cover": has no clear header.*\n.*"Rates": is hidden/);
  });
});

describe.each(["openpyxl", "xlsxwriter"])("what pandas writes with %s", (writer) => {
  test("keeps its dates before 1900, with a note", async () => {
    const { value, notes } = await readPath(fixture(`pandas-${writer}.xlsx`));
    expect(value.Born).toEqual(["1850-06-15", "1900-01-15", "1950-06-15"].map((day) => ({ born: new Date(day) })));
    expect(notes).toMatch(/1 date before 1900, the first in A2/);
  });

  test("has the numbers of a grouped index in every row", async () => {
    const { Grouped } = (await readPath(fixture(`pandas-${writer}.xlsx`))).value;
    expect(Grouped.map(({ year }) => year)).toEqual([2023, 2023, 2023, 2023, 2024, 2024, 2024, 2024]);
    expect(Grouped.map(({ half }) => half)).toEqual([1, 1, 2, 2, 1, 1, 2, 2]);
  });
});

test("an amount that is merged like the key beside it is counted once", async () => {
  expect((await readPath(fixture("edges.xlsx"))).value.Invoices.map(Object.values)).toEqual([
    [7, 30, "pen"],
    [7, null, "ink"],
    [8, 5, "pad"],
  ]);
});

test("a table above a wider one is not skipped as a title", async () => {
  const { value, notes } = await readPath(fixture("edges.xlsx"));
  expect(value.Stacked.map(({ name }) => name)).toEqual(["a", "b", "region", "N"]);
  expect(notes).toMatch(/kept row 5 .* header of another table/);
});

test("a number that cannot be the date that its format asks for stays that number", async () => {
  const { value, notes } = await readPath(fixture("edges.xlsx"));
  expect(value.Formats.map(({ n }) => n)).toEqual([20240301, 1709251200000, -800000, 12.123456789]);
  expect(notes).toMatch(/kept the number in 3 cells with a date's format, the first in A2/);
});

describe("formulas", () => {
  test("that may have a placeholder beside saved results are pointed out", async () => {
    const { value, notes } = await readPath(fixture("formulas-some-saved.xlsx"));
    expect(value.Sheet1).toEqual([{ total: 0 }, { total: 20 }]);
    expect(notes).toMatch(/saved 0 of 1 formula, the first in A2, which may never have been calculated/);
  });

  test("give their saved results, and null for an error", async () => {
    const { value, notes } = await readPath(fixture("formulas-libreoffice.xlsx"));
    expect(value.Sheet1.map(Object.values)).toEqual([
      [4, 0.5, "n4"],
      [0, null, ""],
    ]);
    expect(notes).toMatch(/null for 1 error, the first being "#DIV\/0!" in B3/);
  });

  test.each(["openpyxl", "xlsxwriter"])("that %s never calculated are null, and not 0", async (writer) => {
    const { value, notes } = await readPath(fixture(`formulas-${writer}.xlsx`));
    expect(value.Sheet1.map(Object.values)).toEqual([
      [4, null, null],
      [0, null, null],
    ]);
    expect(notes).toMatch(/4 formulas with no saved result, the first in B2/);
  });
});

/** A workbook whose directory declares this size for its sheet. */
function declaring(size) {
  const bytes = bytesOf("orders-openpyxl.xlsx");
  bytes.writeUInt32LE(size, bytes.lastIndexOf("xl/worksheets/sheet1.xml") - 22);
  return bytes;
}

test.each([
  ["a password", bytesOf("password.xlsx"), /has a password/],
  ["the old format", bytesOf("orders.xls"), /is an \.xls file/],
  ["other bytes", "a,b\0", /is not a workbook/],
  ["nothing in it", "", /is empty/],
  ["its end missing", bytesOf("report.xlsx").subarray(0, 4000), /check that it is complete/],
  ["a value in its last cell", bytesOf("far-cell.xlsx"), /10,000,000 cells, with values as far out as XFD1048576/],
  ["a part of 2 GB", declaring(2e9), /larger than 50 MB once decompressed/],
  ["a part that is longer than it declares", declaring(0), /too many bytes/],
])("an .xlsx file with %s is refused", async (_, content, cause) => {
  expect(await refusal(file("a.xlsx", content))).toMatch(cause);
});
