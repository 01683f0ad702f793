import { truncateSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { image } from "jaz-ts";
import { readInput } from "jaz-ts/files";
import { describe, expect, test } from "vitest";
import { folder } from "../cli/support.js";
import { bytesOf, file, PNG, read, refusal } from "./support.js";

describe("a table as spreadsheets save it gives the rows of a clean one", () => {
  const clean = "city,zip,people\nKöln,01067,12.5\nOslo,00150,\n";
  const rows = [
    { city: "Köln", zip: "01067", people: 12.5 },
    { city: "Oslo", zip: "00150", people: null },
  ];
  const semicolons = clean.replaceAll(",", ";");

  test.each([
    ["clean", clean],
    ["a byte-order mark before a quote", `\ufeff${clean.replace("city", '"city"')}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["mixed line ends", clean.replace("\n", "\r").replace("\n", "\r\n")],
    ["semicolons", semicolons, /took ";" as the separator/],
    ["tabs", clean.replaceAll(",", "\t")],
    ["vertical bars", clean.replaceAll(",", "|")],
    ["a sep= line", `\ufeffsep=;\r\n${semicolons}`],
    ["blank rows", `\n,,\n${clean.replaceAll("\n", "\n, ,\n\n")}`],
    ["trailing empty columns", clean.replaceAll("\n", ",,\n")],
    ["a title", `Census\n${clean}`, /skipped 1 row above the header at line 2: "Census"/],
    ["a padded title", `Census,,\n,,\n${clean}`, /skipped 1 row/],
    ["a title with commas over semicolons", `Census, north, 2024\n${semicolons}`, /skipped 1 row/],
    [
      "facts above a blank row",
      `Census,,\nExported,today,\n,,\n${clean}`,
      /skipped 2 rows .*"Census", "Exported today"/,
    ],
    ["labelled facts", `From:,May\nTo:,June\nPages:,2\n\n${clean}`, /skipped 3 rows/],
    ["spaces around headings", clean.replace("zip", " zip ")],
    ["a short row", clean.replace("00150,", "00150"), /1 short row .* line 3/],
  ])("%s", async (_, content, note = /"zip" stays text/) => {
    expect(await read(content)).toEqual({ value: rows, notes: expect.stringMatching(note) });
  });

  test.each([clean.replaceAll(",", "\t"), clean])("in a .TSV file: %#", async (content) => {
    expect((await read(content, "data.TSV")).value).toEqual(rows);
  });
});

describe("no value is silently changed", () => {
  test.each([
    "007",
    "1e5",
    "+4420794600",
    "12345678901234567890",
    "10000000000000000000",
    "1,5",
    "1.10",
    "-0",
    " 1",
    "n/a",
  ])("%j keeps its whole column text", async (cell) => {
    const { value, notes } = await read(`id,n\n"${cell}",1\n2,2\n`);
    expect(value.map(({ id }) => id)).toEqual([cell, "2"]);
    expect(notes).toContain(`column "id" stays text, since "${cell}"`);
  });

  test.each([
    [
      ["90.0", "90.14", "7.5"],
      [90, 90.14, 7.5],
    ],
    [
      ["90", "90.0", "0.30000000000000004"],
      [90, 90, 0.1 + 0.2],
    ],
    [
      ["1e-05", "1.5e-07", "1e+16", "-0.0"],
      [1e-5, 1.5e-7, 1e16, -0],
    ],
    [
      ["9.00E+01", "0.00E+00", "-3.25E-02"],
      [90, 0, -0.0325],
    ],
  ])("%j, as pandas and spreadsheets write numbers, become numbers", async (cells, numbers) => {
    expect(await read(`n\n${cells.join("\n")}\n`)).toEqual({ value: numbers.map((n) => ({ n })), notes: "" });
  });

  test("prices written to the same decimal places become numbers", async () => {
    const { value, notes } = await read("price,n\n12.50,1\n3.00,2\n,3\n-0.99,4\n");
    expect(value.map(({ price }) => price)).toEqual([12.5, 3, null, -0.99]);
    expect(notes).toBe("");
  });

  test.each([
    ["1.1", "1.10", "1.10"],
    ["1.10", "1.1", "1.10"],
    ["12.50", "007.50", "007.50"],
    ["12.50", "n/a", "n/a"],
    ["3.9", "3.10", "3.10"],
    ["90.0", "007.0", "007.0"],
    ["90.0", "12345678901234567.0", "12345678901234567.0"],
    ["90.0", "1.23457E+11", "1.23457E+11"],
    ["90.0", "1e+999", "1e+999"],
    ["1.00", "-0.00", "-0.00"],
    ["1.00", "1234567890123456.70", "1234567890123456.70"],
  ])("%j above %j stays text", async (first, second, blamed) => {
    const { value, notes } = await read(`id,n\n${first},1\n${second},2\n`);
    expect(value.map(({ id }) => id)).toEqual([first, second]);
    expect(notes).toContain(`since "${blamed}"`);
  });

  test("dates and booleans stay text, in which an empty cell is empty text", async () => {
    expect((await read("day,paid,n\n2024-02-01,true,1\n,,2\n")).value).toEqual([
      { day: "2024-02-01", paid: "true", n: 1 },
      { day: "", paid: "", n: 2 },
    ]);
  });

  test("decimal commas are not taken for separators", async () => {
    expect((await read("a;b, c\n1,5;2\n3,5;4\n")).value[0]).toEqual({ a: "1,5", "b, c": 2 });
    expect(await refusal(file("data.csv", "price\n1,5\n2,5\n"))).toMatch(/no clear header/);
  });

  test("a point that may group thousands is not taken for a decimal point", async () => {
    const { value, notes } = await read("a;b\n1.234;0.125\n12;1.5\n");
    expect(value[0]).toEqual({ a: "1.234", b: 0.125 });
    expect(notes).toMatch(/may group thousands/);
  });

  test("whatever the cells hold", async () => {
    const cell = fc.string({ unit: fc.constantFrom(...'01.-e,;|\t" \na'), maxLength: 5 }).filter((text) => text.trim());
    const table = fc.array(fc.tuple(cell, cell), { maxLength: 5 });
    const survives = fc.asyncProperty(table, fc.constantFrom(",", ";", "\t"), async (rows, separator) => {
      const quote = (text) =>
        /["\n]/.test(text) || text.includes(separator) ? `"${text.replaceAll('"', '""')}"` : text;
      const lines = [["a", "b"], ...rows].map((row) => row.map(quote).join(separator));
      const { value, notes } = await read(lines.join("\r\n"));
      // Such a TSV file is also a whole table with no quoting.
      fc.pre(!notes.includes("took quotation marks as text"));
      const like = (text, got) => (typeof got === "number" ? got.toFixed(text.split(".")[1]?.length) : got);
      expect(value.map(({ a, b }, at) => [like(rows[at][0], a), like(rows[at][1], b)])).toEqual(rows);
    });
    await fc.assert(survives, { seed: 1, numRuns: 300 });
  });
});

describe("headers", () => {
  test("repeated and empty headings lose no column", async () => {
    const { value, notes } = await read("a,a,a_2,,b\n1,2,3,4,5\n");
    expect(value).toEqual([{ a: 1, a_3: 2, a_2: 3, column_4: 4, b: 5 }]);
    expect(notes).toMatch(/column 2 repeats.*\n.*column 4 has no heading/);
  });

  test("__proto__ is a column like any other", async () => {
    const { value } = await read("__proto__,constructor\n,x\n1,y\n");
    expect(JSON.stringify(value)).toBe('[{"__proto__":null,"constructor":"x"},{"__proto__":1,"constructor":"y"}]');
  });

  test.each([
    ["an unnamed index", ",name\n0,Ada\n", [{ column_1: 0, name: "Ada" }]],
    ["one column", "note\na;b\nc\nd\n", [{ note: "a;b" }, { note: "c" }, { note: "d" }]],
    ["years under a title", "Sales\ncity,2024\nOslo,1\n", [{ city: "Oslo", 2024: 1 }]],
    ["sparse rows", "a,b,c\nx,,\ny,,\n", ["x", "y"].map((a) => ({ a, b: "", c: "" }))],
    ["a bare quote", 'item,n\n5" disk,1\n', [{ item: '5" disk', n: 1 }]],
    ["no rows", "a;b\n", []],
  ])("the header is found with %s", async (_, content, rows) => {
    expect((await read(content)).value).toEqual(rows);
  });

  test.each([
    ["a wider row after a gap", "name,city\nal,Rome\nbo,Oslo\n\ncy,Bern,moved\n", ["al", "bo", "cy"]],
    ["a title, and one row of data", "Stock\nname,n\nal,1\n\nx,y,z\nu,v,w\n", ["al", "x", "u"]],
    ["a table twice as wide", `name,n\nal,1\n${"x,b,c,d,e\n".repeat(3)}`, ["al", "x", "x", "x"]],
    ["a remark beside a list", "name,\nal,\nbo,left\ncy,\n", ["al", "bo", "cy"]],
  ])("rows of data are not skipped as titles with %s", async (_, content, names) => {
    const { value, notes } = await read(content);
    expect(value.map(({ name }) => name)).toEqual(names);
    expect(notes).toMatch(/is wider than the header/);
  });

  test("twenty title rows are skipped, and no more", async () => {
    const under = (titles) => read(`${"Census,,\n".repeat(titles)}a,b,c\n${"x,y,z\n".repeat(30)}`);
    expect([(await under(20)).value.length, (await under(21)).value.length]).toEqual([30, 51]);
  });

  test("facts that could be a table are kept, even if none of them is a header", async () => {
    const { value } = await read("Statement\nAccount,123\nMonth,May\nBank,X\n\nday,to,sum\nMon,Al,5\n");
    expect(value.map((row) => row.Account)).toEqual(["Month", "Bank", "day", "Mon"]);
  });

  test("R's row names get a column, but a decimal comma or a last tab is not taken for them", async () => {
    for (const content of ['"x"\t"y"\n"r1"\t5\t"a"\n', "x\ty\nr1\t5\ta\n", '"x","y"\n"r1",5,"a"\n']) {
      const notes = expect.stringMatching(/as R writes it/);
      expect(await read(content)).toEqual({ value: [{ column_1: "r1", x: 5, y: "a" }], notes });
    }
    expect(await refusal(file("a.csv", "item,price\npen,1,5\n"))).toMatch(/3 cells at line 2/);
    expect((await read("x\ty\nr1\t5\t\n")).value).toEqual([{ x: "r1", y: 5 }]);
  });

  test("a doubtful first or last line is kept and pointed out", async () => {
    expect((await read("1,2\n3,4\n")).notes).toMatch(/took line 1 as the header/);
    const { value, notes } = await read("city,n\nOslo,1\nTotal,1\n");
    expect(value).toHaveLength(2);
    expect(notes).toMatch(/kept line 3 as a row/);
  });

  test("missing values in a table of one column are not dropped in silence", async () => {
    expect((await read('n\n1\n""\n2\n')).notes).toMatch(/may be missing values, the first above line 4/);
  });

  test("notes are few, and carry no terminal codes", async () => {
    const { notes } = await read(`\u001b[2J\u009b\u202e\n${"a,".repeat(100)}\n${"x,".repeat(100)}\n`);
    expect(notes.split("\n")).toHaveLength(21);
    expect(notes.replaceAll("\n", "")).not.toMatch(/\p{C}/u);
  });
});

describe("JSON", () => {
  test("integers too large to be exact become text, and strings stay as they are", async () => {
    const text =
      '\ufeff[12345678901234567890, 9007199254740991, 1e999, 0.12345678901234567, "\\" 12345678901234567890"]';
    expect(await read(text, "data.json")).toEqual({
      value: ["12345678901234567890", 9007199254740991, "1e999", 0.12345678901234566, '" 12345678901234567890'],
      notes: expect.stringMatching(/kept 2 numbers as text/),
    });
  });

  test("a string that ends in a backslash hides no long number, and a long fraction is a number", async () => {
    const { value } = await read('["a\\\\",-12345678901234567890,"1e999",1.12345678901234567890]', "a.json");
    expect(value).toEqual(["a\\", "-12345678901234567890", "1e999", 1.1234567890123457]);
  });

  test.each(["data.jsonl", "data.ndjson"])("%s gives one element for each line that is not blank", async (name) => {
    const { value } = await read('{"a":1}\r\n\r\n-12345678901234567890\n', name);
    expect(value).toEqual([{ a: 1 }, "-12345678901234567890"]);
  });
});

test("any other file is its text", async () => {
  expect(await read("\ufeffa,b\r\n007\n", "notes.md")).toEqual({ value: "a,b\r\n007\n", notes: "" });
});

describe("a quotation mark never joins rows in silence", () => {
  const tsv = (...lines) => read(`size\titem\n${lines.join("\n")}\n`, "data.tsv");

  test.each([
    ["that a later one seems to close", ['"Pro', "cable", 'disk 3.5"']],
    ["that is followed by one inside a cell", ['"Pro', 'a 3.5" disk', "cable"]],
    ["that is never closed", ["cable", '"Pro', "disk"]],
    ["that stands for ditto", ["cable", '"', '"']],
  ])("in an unquoted TSV, one %s is text", async (_, items) => {
    const { value, notes } = await tsv(...items.map((item) => `1\t${item}`));
    expect(value).toEqual(items.map((item) => ({ size: 1, item })));
    expect(notes).toMatch(/took quotation marks as text, .* line [23]/);
  });

  test("ditto marks that fill a row keep it", async () => {
    expect((await tsv("S\tcable", '"\t"', '"\t"')).value.map(({ item }) => item)).toEqual(["cable", '"', '"']);
  });

  test("one in a title does not swallow the header", async () => {
    const content = '"Export\nid\titem\nA\tdisk 3.5"\nB\tpen\nC\tink\n';
    expect((await read(content, "a.tsv")).value.map(({ item }) => item)).toEqual(['disk 3.5"', "pen", "ink"]);
    expect((await read(content.replaceAll("\t", ","))).notes).toMatch(/stray one, rows are missing/);
  });

  test.each([
    ['"net\nprice"\tn\n1\t2\n', { "net\nprice": 1, n: 2 }],
    ['id\t"net\nprice"\tn\n1\t2\t3\n', { id: 1, "net\nprice": 2, n: 3 }],
  ])("a heading of two lines is quoted: %j", async (content, row) => {
    expect((await read(content, "a.tsv")).value).toEqual([row]);
  });

  test("doubled quotes show quoting, even if each line is a whole row", async () => {
    const { value } = await tsv('1\t"Steps:\n1.\tOpen it"', '2\t"say ""hi"""');
    expect(value.map(({ item }) => item)).toEqual(["Steps:\n1.\tOpen it", 'say "hi"']);
  });

  test("marks around a cell are text if others are, and are never removed from a TSV on a guess in silence", async () => {
    expect((await tsv('1\t"Hog"', '2\tfrom "Hog"')).value[0].item).toBe('"Hog"');
    const notes = expect.stringMatching(/removed the quotation marks .* line 2/);
    expect(await tsv('1\t"Hog"')).toEqual({ value: [{ size: 1, item: "Hog" }], notes });
    expect(await read('"item"\t"n"\n"Hog"\t1\n', "a.tsv")).toEqual({ value: [{ item: "Hog", n: 1 }], notes: "" });
  });

  test("two on one line do not join its cells", async () => {
    expect((await tsv('"big\t5"')).value).toEqual([{ size: '"big', item: '5"' }]);
  });

  test("a TSV with quoting keeps its line breaks and quotes, and says so", async () => {
    const { value, notes } = await tsv('1\t"two\nlines"', '2\t"a ""b"""');
    expect(value.map(({ item }) => item)).toEqual(["two\nlines", 'a "b"']);
    expect(notes).toMatch(/several lines in quotes as one cell in 1 place, the first at line 2/);
  });

  test("where rows are uneven, or in a CSV, the doubt is pointed out", async () => {
    expect((await tsv('1\t"Pro', "2", '3\tdisk"')).notes).toMatch(/stray one, rows are missing/);
    expect((await read('size,item\n1,"Pro\n2,disk"\n')).notes).toMatch(/stray one, rows are missing/);
    expect((await read('size,item\n1,"two\nlines"\n')).notes).toBe("");
  });
});

describe("encodings", () => {
  const text = "town\tprice\r\nMalmö\t€3\r\n";
  const marked = Buffer.from(`\ufeff${text}`, "utf16le");

  test.each([
    ["UTF-16 with a mark", marked, undefined],
    ["big-endian UTF-16 with a mark", Buffer.from(marked).swap16(), undefined],
    ["a mark that contradicts the option", marked, "windows-1252"],
    ["UTF-16 with no mark", marked.subarray(2), "utf-16le"],
    ["windows-1252, whose euro sign is not Latin-1's", Buffer.from(text.replace("€", "\x80"), "latin1"), "cp1252"],
    ["Python's utf-8-sig", `\ufeff${text}`, "utf-8-sig"],
    ["Python's utf_16_le", marked.subarray(2), "utf_16_le"],
    ["Python's latin-1", Buffer.from(text.replace("€", "\x80"), "latin1"), "latin-1"],
    ["gzip around UTF-16", gzipSync(marked), undefined],
  ])("%s", async (_, bytes, encoding) => {
    expect((await read(bytes, "a.tsv", { encoding })).value).toEqual([{ town: "Malmö", price: "€3" }]);
  });

  test("naming another encoding for a UTF-8 file does not garble it in silence", async () => {
    expect((await read("Köln", "a.txt", { encoding: "latin1" })).notes).toMatch(/although it looks like UTF-8/);
    expect((await read("Oslo", "a.txt", { encoding: "latin1" })).notes).toBe("");
  });
});

describe("other files", () => {
  test("a gzip file is read by the extension before .gz, even if a download has decompressed it", async () => {
    for (const content of [gzipSync("n\n1\n"), "n\n1\n"]) {
      expect(await read(content, "a.CSV.gz")).toEqual({ value: [{ n: 1 }], notes: "" });
    }
  });

  test("gzip is known by its content, as in a pipe", async () => {
    expect((await read(gzipSync("hello"), "stdin")).value).toBe("hello");
  });

  test("an image is known by its content, and one that is too large is refused", async () => {
    expect(await readInput(pathToFileURL(file("my scan", PNG)))).toEqual({ value: image(PNG), notes: [] });
    const large = file("large.png", PNG);
    truncateSync(large, 21 * 2 ** 20);
    expect(await refusal(large)).toMatch(/scale it down/);
  });

  test.each([
    ["a.xlsx", "a,b\n", "a workbook"],
    ["a.parquet", "version 1\n", "Parquet"],
    ["gif.rst", "GIF89a is a format\n", "an image"],
  ])("%s is text if that is what it holds", async (name, value, kind) => {
    expect(await read(value, name)).toEqual({ value, notes: expect.stringContaining(`text, since it is not ${kind}`) });
  });

  test("bytes share no memory with anything else, and say what to do about them", async () => {
    const { value, notes } = await read(Buffer.from([1, 0, 255]), "a.bin");
    expect([value, value.buffer.byteLength]).toEqual([new Uint8Array([1, 0, 255]), 3]);
    expect(notes).toMatch(/is given as bytes; if it is text, .* --encoding/);
    expect((await read(bytesOf("orders.xls"), "a.xls")).notes).toMatch(/as bytes; .* save it as \.xlsx/);
  });
});

describe("an error names the file and the cause", () => {
  test.each([
    ["a.csv", "", /is empty/],
    ["a.csv", 'sep=,\r\na,b\r\n"x\r\ny",2\r\n\r\n1,2,3\r\n', /3 cells at line 6 but 2 in its header at line 2/],
    ["a.csv", 'a,b\n1,2\n3,"4\n5,6\n', /quote in the row at line 3/],
    ["a.csv", `${"a,".repeat(4000)}\n${"x\n".repeat(4000)}`, /over 10,000,000 cells/],
    ["a.csv", '\n"a,b\n', /quote in the row at line 2/],
    ["a.csv", Buffer.from("Köln", "latin1"), /not UTF-8 text; .* windows-1252, with --encoding/],
    ["a.txt", Buffer.from("Köln", "latin1"), /not UTF-8 text; .* --encoding/],
    ["a.txt", Buffer.from("\xef\xbb\xbfK\xf6ln", "latin1"), /has the byte-order mark of UTF-8, but/],
    ["a.csv.gz", gzipSync("a,b\n1,2\n").subarray(0, -9), /cannot be read as a gzip file .* complete/],
    ["a.tsv", 'a\tb\n"1\t2\t3\n', /quote in the row at line 2/],
    ["a.csv", Buffer.from("a,b", "utf16le"), /NUL bytes; .* utf-16le, with --encoding/],
    ["a.json", " ", /is empty/],
    ["a.json", '{\n"a": 1,\n}', /not valid JSON at line 3/],
    ["a.json", '[\n"NaN",\nNaN,\n1]', /not valid JSON at line 3, at "NaN,"/],
    ["a.json", "[\n1,\n", /breaks off at line 2/],
    ["a.json", "{}\n{}\n", /line 2.*\.jsonl/],
    ["a.jsonl", "1\n\n{a}\n", /not valid JSON at line 3/],
    ["a.jsonl", "[\n1\n]", /needs a \.json file/],
  ])("case %#: %s", async (name, content, cause) => {
    expect(await refusal(file(name, content))).toMatch(cause);
  });

  test("a missing file, and a file that is too large", async () => {
    expect(await refusal(join(folder(), "missing.csv"))).toMatch(/does not exist/);
    const large = file("large.txt", "");
    truncateSync(large, 51 * 1024 * 1024);
    expect(await refusal(large)).toMatch(/larger than 50 MB/);
  });

  test("a small gzip file of 10 GB is refused at the limit", async () => {
    const bomb = Buffer.concat(Array(10_000).fill(gzipSync(Buffer.alloc(2 ** 20, "a"))));
    expect(await refusal(file("bomb.txt.gz", bomb))).toMatch(/larger than 50 MB once decompressed/);
  });

  test.each([
    [[Buffer.from("a")], /takes the path/],
    [[""], /takes the path/],
    [["a.csv", { encodnig: "utf-8" }], /no option "encodnig"/],
    [["a.csv", { encoding: 1252 }], /encoding must be a name/],
    [["a.csv", { encoding: "ansi" }], /"ansi" is not a known encoding/],
  ])("readInput refuses the arguments %j", async (given, cause) => {
    await expect(readInput(...given)).rejects.toThrow(cause);
  });
});
