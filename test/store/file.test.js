import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { fileStore } from "jaz-ts/store";
import { record, replay } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { HOSTILE_IDS, storeConformance } from "./conformance.js";
import { STORED_IDS } from "./fixtures/stored-ids.js";
import { byTurn, fixture, linesOf, newFolder, put, run } from "./support.js";

storeConformance(() => fileStore(newFolder()));

/** A store with these lines under "a", and the path of their file. */
async function storeWith(lines) {
  const folder = newFolder();
  const store = fileStore(folder);
  await put(store, "a", lines);
  return { folder, store, path: join(folder, readdirSync(folder)[0]) };
}

test("one folder is one store by any spelling, and one lock through a link", async () => {
  const { folder, store } = await storeWith(["1"]);
  for (const name of [`${folder}/`, relative(".", folder), pathToFileURL(folder)]) expect(fileStore(name)).toBe(store);
  const [link, writer] = [newFolder(), await store.open("a")];
  symlinkSync(folder, link);
  expect(await fileStore(link).open("a")).toBeUndefined();
  await writer.close();
  for (const bad of [undefined, "", new URL("data:,a")]) expect(() => fileStore(bad)).toThrow(/path of a folder/);
});

test("reading makes no folder, and an id with no lines has no file", async () => {
  const folder = newFolder();
  const store = fileStore(folder);
  await linesOf(store, "a");
  expect(existsSync(folder)).toBe(false);
  await (await store.open("a")).close();
  await put(store, "b", ["1"]);
  await put(store, "b", []);
  expect(readdirSync(folder)).toEqual([]);
});

test("hostile ids make private files in the folder, with names that any file system takes", async () => {
  const outer = newFolder();
  const folder = join(outer, "store");
  for (const [at, id] of HOSTILE_IDS.entries()) {
    const writer = await fileStore(folder).open(id);
    await (at % 2 ? writer.append("1") : writer.replace(["1"]));
    await writer.close();
  }
  const names = readdirSync(folder);
  const modeOf = (path) => statSync(path).mode & 0o777;
  expect([readdirSync(outer), names.length, modeOf(folder)]).toEqual([["store"], HOSTILE_IDS.length, 0o700]);
  expect(names.filter((name) => !/^[a-z0-9][a-z0-9-]{33,72}\.jsonl$/.test(name))).toEqual([]);
  expect(new Set(names.map((name) => modeOf(join(folder, name))))).toEqual(new Set([0o600]));
});

test.each([
  ["a torn last line is dropped", '1\n{"a":', ["1"]],
  ["a torn only line is dropped", '{"a":', []],
  ["a number that may be torn is dropped", "1\n23", ["1"]],
  ["a long torn line is dropped", `1\n"${"x".repeat(2_500_000)}`, ["1"]],
  ["zeros after a power cut are dropped", "1\n\0\0\0", ["1"]],
  ["a whole line without its newline is kept", '1\n{"a":2}', ["1", '{"a":2}']],
])("%s, also by a writer that never read the file", async (_, text, lines) => {
  const { store, path } = await storeWith(["0"]);
  writeFileSync(path, text);
  expect(await linesOf(store, "a")).toEqual(lines);
  const writer = await store.open("a");
  writer.append("9");
  await writer.close();
  expect(readFileSync(path, "utf8")).toBe(`${[...lines, "9"].join("\n")}\n`);
});

function swap(path) {
  writeFileSync(`${path}.new`, "7\n");
  renameSync(`${path}.new`, path);
}

test.each([
  ["added to", ["1"], (path) => appendFileSync(path, "7\n"), ["1", "7"]],
  ["replaced", ["1"], swap, ["7"]],
  ["deleted", ["1"], (path) => rmSync(path), []],
  ["made", [], (path) => writeFileSync(path, "7\n"), ["7"]],
])("a writer whose file something else has %s writes nothing more", async (_, lines, meddle, left) => {
  for (const write of [async (writer) => writer.append("2"), (writer) => writer.replace(["2"])]) {
    const { store, path, folder } = await storeWith(["0"]);
    await put(store, "a", lines);
    const writer = await store.open("a");
    meddle(path);
    await expect(write(writer)).rejects.toThrow(/has changed the file|deleted or replaced/);
    await expect(writer.replace([])).rejects.toThrow();
    await expect(writer.flush()).rejects.toThrow();
    await writer.close();
    expect([await linesOf(store, "a"), readdirSync(folder).length]).toEqual([left, Math.min(1, left.length)]);
  }
});

test("an open that fails does not keep the lock", async () => {
  const { store, path } = await storeWith(["1"]);
  rmSync(path);
  mkdirSync(path);
  await expect(store.open("a")).rejects.toThrow(/EISDIR/);
  rmSync(path, { recursive: true });
  await put(store, "a", ["2"]);
});

test("a stored journal is an ordinary journal file", async () => {
  const folder = newFolder();
  await run(byTurn("return 7"), record({ store: fileStore(folder), id: "Ticket 7" }));
  const [name] = readdirSync(folder);
  expect([name, await run(byTurn(), replay(join(folder, name)))]).toEqual([
    expect.stringMatching(/^journal-ticket-7-/),
    7,
  ]);
});

test("the files that the first release named are still found", async () => {
  const folder = newFolder();
  cpSync(fixture("files-1"), folder, { recursive: true });
  for (const [at, id] of STORED_IDS.entries()) expect(await linesOf(fileStore(folder), id)).toEqual([`${at}`, '"é"']);
});
