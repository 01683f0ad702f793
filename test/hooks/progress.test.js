import { spawnSync } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { invoke } from "jaz-ts";
import { progress } from "jaz-ts/hooks";
import { nativeRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { byDepth, fanOut, gate, textStream } from "./support.js";

const ERASE = "\x1b[J";
const terminal = (fields) => textStream({ isTTY: true, columns: 80, rows: 24, ...fields });

beforeEach(() => {
  vi.stubEnv("TERM", "xterm");
  vi.stubEnv("NO_COLOR", "");
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

/** What the next redraw writes. */
function nextFrame(stream) {
  const before = stream.text.length;
  vi.advanceTimersToNextTimer();
  return stream.text.slice(before);
}
const rowsIn = (frame) => stripVTControlCharacters(frame.split("\x1b[?7l\n")[1].split("\x1b[?7h")[0]).split("\n");

/** Starts a run, and waits until the model has been asked `count` questions that `answer` leaves unanswered. */
async function held(stream, { inputs = {}, answer = () => undefined, count = 1 } = {}) {
  const [reached, released] = [gate(), gate()];
  let holding = 0;
  const hold = () => {
    if (++holding === count) reached.open();
    return released.opened;
  };
  const model = scripted((request) => answer(request) ?? hold());
  const result = invoke(inputs, { model, repl: nativeRepl(), hooks: [progress({ stream })] });
  await reached.opened;
  return () => {
    released.open("return 1");
    return result;
  };
}

test("200 children fit the screen, and nothing is left behind", async () => {
  const stream = terminal();
  const { write } = stream;
  const answer = ({ depth }) => (depth === 1 ? fanOut(200) : undefined);
  const finish = await held(stream, { inputs: { task: "Label them ".repeat(50) }, answer, count: 200 });
  const rows = rowsIn(nextFrame(stream));
  expect(rows).toHaveLength(8);
  expect(rows[0]).toMatch(/#1 Label them .* 0\/200 done/);
  expect(rows[1]).toMatch(/^ {2}. #2 .* waiting for scripted$/);
  expect(rows[7]).toBe("  … and 194 more running");
  expect(Math.max(...rows.map(({ length }) => length))).toBeLessThanOrEqual(80);
  await finish();
  expect(stream.text.endsWith(ERASE)).toBe(true);
  expect([vi.getTimerCount(), stream.write]).toEqual([0, write]);
});

test("a long chain shows its root and its far end", async () => {
  const stream = terminal({ rows: 10 });
  const finish = await held(stream, { answer: ({ depth }) => (depth < 70 ? "return invoke({})" : undefined) });
  const rows = rowsIn(nextFrame(stream));
  expect(rows.map((row) => /#\d+|\d+ rows left out/.exec(row)[0])).toEqual([
    "#1",
    "63 rows left out",
    "#65",
    "#66",
    "#67",
    "#68",
    "#69",
    "#70",
  ]);
  await finish();
});

test("makes way for other output, and for a question until it is answered", async () => {
  const stream = terminal();
  const finish = await held(stream);
  stream.write("Ship it? ");
  expect(stream.text.endsWith(`${ERASE}Ship it? `)).toBe(true);
  expect(nextFrame(stream)).toBe("");
  stream.write("yes\r\n");
  expect(rowsIn(nextFrame(stream))).toHaveLength(1);
  await finish();
});

test("runs with a hook each share one drawing", async () => {
  const stream = terminal();
  const [first, second] = [
    await held(stream, { inputs: { task: "one" } }),
    await held(stream, { inputs: { task: "two" } }),
  ];
  expect(rowsIn(nextFrame(stream))).toEqual([expect.stringContaining("one"), expect.stringContaining("two")]);
  await first();
  expect(rowsIn(nextFrame(stream))).toEqual([expect.stringContaining("two")]);
  await second();
});

test("NO_COLOR turns colour off, and no text of a task or a model is obeyed", async () => {
  const [stream, text] = [terminal({ columns: 300 }), "\x1b[31m\x1b]0;title\x07\x9b2J"];
  const answer = ({ depth }) => (depth === 1 ? `/* ${text} */ return invoke({})` : undefined);
  const finish = await held(stream, { inputs: { task: text }, answer });
  expect(nextFrame(stream)).toContain("\x1b[36m");
  vi.stubEnv("NO_COLOR", "1");
  const frame = nextFrame(stream);
  expect(frame.split("\x1b").filter((part) => /^(\[\d+m|\])/.test(part))).toEqual([]);
  expect(frame.split("\\x1b[31m\\x1b]0;title\\x07\\x9b2J")).toHaveLength(3);
  await finish();
});

test.each([
  ["a pipe", false, "xterm"],
  ["a dumb terminal", true, "dumb"],
])("%s gets one plain line for each step", async (_, isTTY, term) => {
  vi.stubEnv("TERM", term);
  const stream = textStream({ isTTY });
  const model = byDepth(["await invoke({ task: 'Add' })", "return 1"], "throw new Error('\\x1b[2J')");
  await invoke({ task: "Count" }, { model, hooks: [progress({ stream })] });
  expect(stream.text.replace(/after [\d.]+ s/g, "after N s").split("\n")).toEqual([
    "#1 started: Count",
    "#1 turn 0: await invoke({ task: 'Add' })",
    "#2 started by #1: Add",
    "#2 turn 0: throw new Error('\\x1b[2J')",
    "#2 after N s failed with Error: \\x1b[2J",
    "#1 turn 0: Error: \\x1b[2J",
    "#1 turn 1: return 1",
    "#1 after N s returned 1",
    "",
  ]);
});

test.each([
  ["ends the process", "", { signal: "SIGINT" }],
  ["reaches the program's own listener", `process.once("SIGINT", () => process.exit(7));`, { status: 7 }],
])("an interrupt erases the tree and still %s", (_, listener, ending) => {
  const script = `
    import { invoke } from "jaz-ts";
    import { progress } from "jaz-ts/hooks";
    process.stderr.isTTY = true;
    ${listener}
    const complete = () => new Promise(() => [setTimeout(() => {}, 20_000), process.kill(process.pid, "SIGINT")]);
    await invoke({}, { model: { id: "stuck", complete }, hooks: [progress()] });`;
  const ended = spawnSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8" });
  expect(ended).toMatchObject(ending);
  expect(ended.stderr.endsWith(ERASE)).toBe(true);
});
