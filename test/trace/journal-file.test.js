import { appendFileSync, linkSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { invoke } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { readTrace, record, replay, resume, toMarkdown } from "jaz-ts/trace";
import { beforeAll, describe, expect, test } from "vitest";
import {
  byTurn,
  cutBefore,
  echoTool,
  failureOf,
  fileWith,
  gate,
  newPath,
  recorded,
  replayed,
  resumed,
  textOf,
} from "./support.js";

const REPLIES = ["print('é')", "return 2"];
let whole;
let lines;
beforeAll(async () => {
  whole = (await recorded(REPLIES)).path;
  lines = textOf(whole).trimEnd().split("\n");
});
const edited = (edit) => `${edit(lines).join("\n")}\n`;

test.each([
  ["Windows line ends and a byte order mark", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ["blank lines", (text) => `\n${text.replaceAll("\n", "\n\n")}`],
  ["no last line end", (text) => text.trimEnd()],
  ["zeros after a power cut", (text) => `${text}\0\0\0\0`],
  ["fields that this release does not know", (text) => text.replaceAll('"type":"exec",', '"type":"exec","note":1,')],
])("a journal with %s is read and continued", async (_, change) => {
  const path = fileWith(change(textOf(cutBefore(whole, "query", 1))));
  expect((await readTrace(path)).roots[0].turns[0].output).toBe("é\n");
  expect(await resumed(path, {}, { model: scripted(["return 3"]) })).toBe(3);
  expect(await replayed(path)).toBe(3);
});

test.each([
  ["a torn line in the middle", () => edited((all) => all.with(4, all[4].slice(0, 20))), /line 5: it is not JSON/],
  ["a whole last line that is not JSON", () => `${edited((all) => all)}oops\n`, /line \d+: it is not JSON/],
  ["a missing line", () => edited((all) => all.filter((line) => !line.includes('"type":"finish"'))), /no earlier line/],
  ["a field of the wrong type", () => textOf(whole).replace('"sent":true', '"sent":1'), /sent: expected boolean/],
  ["a turn far ahead", () => textOf(whole).replace('"turn":0,"id"', '"turn":4000000000,"id"'), /no earlier line/],
  ["an unknown type of line", () => edited((all) => [...all, '{"type":"nap"}']), /damaged at line/],
  ["a second journal after it", () => textOf(whole).repeat(2), /damaged at line/],
  ["a newer version", () => textOf(whole).replace('"version":1', '"version":2'), /version 2.*upgrade/],
  ["notes", () => "Buy milk", /jaz-ts journal/],
  ["other JSON lines", () => '{"id":1}\n{"id":2', /jaz-ts journal/],
  ["UTF-16", () => Buffer.from(`\ufeff${textOf(whole)}`, "utf16le"), /jaz-ts journal/],
])("a file with %s is refused, and left as it is", async (_, make, reason) => {
  const [path, model] = [fileWith(make()), byTurn(...REPLIES)];
  const before = textOf(path);
  for (const attempt of [() => readTrace(path), () => replayed(path), () => resumed(path, {}, { model })]) {
    const { name, message } = await failureOf(attempt());
    expect([name, message.includes(path), message]).toEqual(["JournalError", true, expect.stringMatching(reason)]);
  }
  expect([textOf(path), model.requests]).toEqual([before, []]);
});

test("a missing file, a folder and bad options are named", async () => {
  const folder = newPath("folder");
  mkdirSync(folder);
  expect((await failureOf(replayed(newPath()))).message).toMatch(/no such file/);
  expect((await failureOf(resumed(folder))).message).toMatch(/cannot be opened.*directory/);
  expect(() => record()).toThrow(/needs the path/);
  expect(() => replay("a", { tools: true })).toThrow(/"recorded" or "live"/);
  expect(() => resume("a", { onDivergence: "warn" })).toThrow(/"throw", "live" or "ignore"/);
  expect(() => resume("a", { tools: "live" })).toThrow(/no option "tools"/);
  expect(() => toMarkdown(whole)).toThrow(/await readTrace/);
  expect((await failureOf(invoke({}, { local: { hooks: [record(newPath())] } }))).name).toBe("UsageError");
});

test("a second writer is refused by any name of the file, until the first has ended", async () => {
  const [path, soft, hard, asked, answer] = [newPath(), newPath(), newPath(), gate(), gate()];
  const first = resumed(path, {}, { model: scripted(() => asked.open() ?? answer.opened) });
  await asked.opened;
  symlinkSync(path, soft);
  linkSync(path, hard);
  for (const name of [path, soft, hard]) expect((await failureOf(resumed(name))).message).toMatch(/being written by/);
  answer.open("return 1");
  expect([await first, await resumed(soft)]).toEqual([1, 1]);
});

test("a hook sees what another wrote between its runs", async () => {
  const [path, model] = [newPath(), byTurn("return n")];
  const [mine, theirs] = [resume(path), resume(path)];
  for (const [n, hook] of [
    [1, mine],
    [2, theirs],
    [2, mine],
    [3, mine],
  ])
    await invoke({ n }, { model, hooks: [hook] });
  expect([model.requests.length, (await readTrace(path)).roots.length]).toEqual([3, 3]);
});

test("the hook whose write failed resumes that run, and does not start it afresh", async () => {
  const [path, { echo, calls }] = [newPath(), echoTool()];
  const faults = [() => appendFileSync(path, "\n")];
  const inputs = { echo, meddle: () => void faults.pop()?.() };
  const options = { model: byTurn("await echo(1); meddle(); return echo(2)"), hooks: [resume(path)] };
  await failureOf(invoke(inputs, options));
  expect([await invoke(inputs, options), calls.map(({ argument }) => argument)]).toEqual([2, [1, 2]]);
});

test("a write that fails stops the run before its next tool call, whatever the agent catches", async () => {
  const [path, { echo, calls }] = [newPath(), echoTool()];
  const meddle = () => appendFileSync(path, "\n");
  const model = byTurn("meddle(); await echo(1).catch(() => {}); return 1");
  const error = await failureOf(resumed(path, { echo, meddle }, { model }));
  expect([error.name, error.message, calls]).toEqual(["JournalError", expect.stringMatching(/cannot be written/), []]);
});

test("a journal that is deleted during a run stops it before its next tool call", async () => {
  const [path, { echo, calls }] = [newPath(), echoTool()];
  const model = byTurn("clean(); await echo(1).catch(() => {}); return 1");
  const error = await failureOf(resumed(path, { echo, clean: () => rmSync(path) }, { model }));
  expect([error.message, calls]).toEqual([expect.stringMatching(/was deleted/), []]);
});

test("a byte that is not UTF-8 is damage, and no reply is guessed from it", async () => {
  const bytes = Buffer.from(textOf((await recorded("return 'Paris'")).path));
  bytes[bytes.indexOf("Paris")] = 0xff;
  const path = fileWith(bytes);
  for (const read of [replayed, resumed]) expect((await failureOf(read(path))).message).toMatch(/damaged at line 6/);
  expect(readFileSync(path)).toEqual(bytes);
});

describe("a later line", () => {
  const first = (type) => lines.map((line) => JSON.parse(line)).find((line) => line.type === type);
  const traceWith = (...added) =>
    readTrace(fileWith(edited((all) => [...all, ...added.map((line) => JSON.stringify(line))])));

  test("replaces only the fields that the format allows it to", async () => {
    const { roots } = await traceWith(
      { ...first("invoke"), key: "other", opening: [] },
      { ...first("exec"), code: "print(1)", seed: "other" },
      { ...first("observation"), text: "Seen" },
      { ...first("end"), outcome: "cancelled" },
    );
    expect([roots.length, roots[0].key, roots[0].opening, roots[0].outcome]).toEqual([1, undefined, [], "cancelled"]);
    const chance = { seed: first("exec").seed };
    expect(roots[0].turns[0]).toMatchObject({ code: "print(1)", chance, observation: "Seen" });
  });

  test.each([
    [undefined, undefined],
    [0, REPLIES[0]],
  ])("that forks with settled: %s discards later turns, whose calls still count", async (settled, code) => {
    const { roots, usage } = await traceWith({ type: "fork", invoke: first("invoke").id, turn: 0, settled });
    expect(roots[0].turns.map((turn) => [turn.code, turn.observation])).toEqual([[code, undefined]]);
    expect(usage.calls).toBe(2);
  });
});
