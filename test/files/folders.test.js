import { linkSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { image } from "jaz-ts";
import { expect, test } from "vitest";
import { folder } from "../cli/support.js";
import { PNG, readPath, refusal } from "./support.js";

test("a folder gives each file's value by its path, in order, and a note that several have once", async () => {
  const table = "zip;n\n007;1\n";
  const dir = folder({ "z.png": PNG, "b/c.csv": table, "b/d.csv": table, "a.csv": table, ["__proto__"]: "x" });
  const { value, notes } = await readPath(dir);
  const rows = [{ zip: "007", n: 1 }];
  expect(Object.entries(value)).toEqual([
    ["__proto__", "x"],
    ["a.csv", rows],
    ["b/c.csv", rows],
    ["b/d.csv", rows],
    ["z.png", image(PNG)],
  ]);
  expect(notes.split("\n")).toHaveLength(2);
  expect(notes).toMatch(/file "a.csv" and 2 more files: took ";"/);
});

test.each([
  ["*.txt", ["a (1).txt", "b[2].txt"]],
  ["**/*.txt", ["a (1).txt", "b[2].txt", "sub/c.txt"]],
  ["*/*.{txt,md}", ["sub/c.txt", "sub/d.md"]],
  ["sub/?.md", ["d.md"]],
  ["* (1).txt", ["a (1).txt"]],
  ["[!a]*.txt", ["b[2].txt"]],
  [".*", [".env"]],
])("the glob %s works in a folder with brackets in its name", async (glob, names) => {
  const files = ["a (1).txt", "b[2].txt", "sub/c.txt", "sub/d.md", ".env"].map((name) => [`old [x] (2)/${name}`, ""]);
  const { value } = await readPath(join(folder(Object.fromEntries(files)), "old [x] (2)", glob));
  expect(Object.keys(value)).toEqual(names);
});

test("a file that exists is not taken for a glob", async () => {
  const dir = folder({ "b[2].txt": "mine", "b2.txt": "other" });
  expect((await readPath(join(dir, "b[2].txt"))).value).toBe("mine");
});

test("hidden files, lock files and links are left out with a note, so nothing loops or leaks", async () => {
  const dir = folder({ "in/a.txt": "a", "in/.env": "key", "in/.git/HEAD": "", "in/~$a.xlsx": "lock", secret: "key" });
  symlinkSync(".", join(dir, "in/loop"));
  symlinkSync("../secret", join(dir, "in/out.txt"));
  symlinkSync("self", join(dir, "self"));
  const { value, notes } = await readPath(join(dir, "in"));
  expect(value).toEqual({ "a.txt": "a" });
  expect(notes).toMatch(/left out 3 hidden items, such as ".env".*\n.*left out 2 links .* "loop"/);
  expect(await refusal(join(dir, "in/o*"))).toMatch(/matches no file; left out 1 link/);
  expect(await refusal(join(dir, "self"))).toMatch(/link that leads to itself/);
});

test("nothing to read is an error, and a bad file is named", async () => {
  const dir = folder({ "a.txt": "", "sub/b.json": "{" });
  expect(await refusal(folder())).toMatch(/holds no file/);
  expect(await refusal(join(dir, "*.csv"))).toMatch(/matches no file/);
  expect(await refusal(join(dir, "absent/*.txt"))).toMatch(/matches no file/);
  expect(await refusal(dir, { named: join(dir, "sub/b.json") })).toMatch(/not valid JSON/);
});

// Other systems allow no such name.
test.runIf(process.platform === "linux")("a name that is not UTF-8 is given as the cause", async () => {
  const dir = folder();
  writeFileSync(Buffer.concat([Buffer.from(dir), Buffer.from("/Köln.csv", "latin1")]), "a\n");
  expect(await refusal(dir, { named: join(dir, "K\ufffdln.csv") })).toMatch(/name that is not UTF-8/);
});

test("too many files are refused", async () => {
  const dir = folder({ first: "" });
  for (let at = 0; at < 2000; at++) linkSync(join(dir, "first"), join(dir, `${at}`));
  expect(await refusal(dir)).toMatch(/over 2,000 files/);
});

test("the files of a folder share one size limit, after decompression", async () => {
  const dir = folder({ "a.bin": "", "b.gz": Buffer.concat(Array(30).fill(gzipSync(Buffer.alloc(2 ** 20)))) });
  truncateSync(join(dir, "a.bin"), 30 * 2 ** 20);
  expect(await refusal(dir, { named: join(dir, "b.gz") })).toMatch(/takes the input over 50 MB in all/);
});
