import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { invoke } from "jaz-ts";
import { budgetPool } from "jaz-ts/hooks";
import { fileStore, memoryStore, StoreError } from "jaz-ts/store";
import { scripted } from "jaz-ts/testing";
import { resume } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { counted, failingStore, failure, linesOf, stored } from "../conversation/support.js";
import { newPath } from "../trace/support.js";

const REPLIES = [
  "const paid = [await pay(1).catch((error) => error.name)]; note(0)",
  "paid.push(await invoke({ task: 'x', pay })); return paid",
];

/** One message with two turns, a sub-invoke and two effects. */
function scenario(store) {
  const pay = counted();
  const notes = [];
  const script = ({ depth, messages }) =>
    depth === 1 ? REPLIES[messages.length / 2 - 1] : "return pay(2).catch((error) => error.name)";
  return { pay, notes, ...stored(script, { pay, note: (n) => notes.push(n) }, { store }) };
}

async function writesOfOneMessage() {
  const store = failingStore(memoryStore());
  await scenario(store).open().send("a");
  return Array.from({ length: store.state.writes }, (_, at) => at);
}

const countOf = (lines, type) => lines.filter((line) => line.startsWith(`{"type":"${type}"`)).length;

test("whichever write fails, no effect follows it, and the same hold goes on with nothing lost", async () => {
  const writes = await writesOfOneMessage();
  expect(writes.length).toBeGreaterThan(20);
  for (const at of writes) {
    const store = failingStore(memoryStore(), at);
    const { open, pay, model } = scenario(store);
    const chat = open();
    const error = await failure(chat.send("a"));
    expect([error instanceof StoreError, error.message]).toEqual([true, expect.stringContaining("the disk is full")]);
    const lines = await linesOf(store, "conversation/chat");
    expect([pay.calls.length, model.requests.length]).toEqual([countOf(lines, "start"), countOf(lines, "query")]);
    store.mend();
    expect(await chat.send("a"), `write ${at}`).toEqual(["ok", "ok"]);
    expect([pay.calls, model.requests.length, (await chat.messages()).length], `write ${at}`).toEqual([[1, 2], 3, 1]);
  }
});

test("from whatever was stored at a kill, another process repeats no call and runs no finished turn", async () => {
  for (const at of await writesOfOneMessage()) {
    const store = failingStore(memoryStore(), at);
    const { open, pay, notes, model } = scenario(store);
    await failure(open().send("a"));
    const lines = await linesOf(store, "conversation/chat");
    const [asked, noted] = [model.requests.length, notes.length];
    store.mend();
    const result = await open().send("a");
    const interrupted = result.filter((outcome) => outcome === "CallInterruptedError");
    expect([pay.calls, interrupted.length], `write ${at}`).toEqual([
      [1, 2],
      countOf(lines, "start") - countOf(lines, "result"),
    ]);
    expect(model.requests.length - asked).toBe(3 - countOf(lines, "reply"));
    if (countOf(lines, "reopen") > 1) expect(notes).toHaveLength(noted);
  }
});

test("a budget's store that is down leaves the message unfinished, and resume goes on", async () => {
  const store = failingStore(memoryStore(), 0);
  const { open } = stored(["return 1"], {}, { hooks: [budgetPool({ calls: 5, store, key: "ann" })] });
  await expect(open().send("a")).rejects.toThrow(StoreError);
  expect(await open().messages()).toMatchObject([{ outcome: "unfinished" }]);
  store.mend();
  expect(await open().resume().result).toBe(1);
});

test("a journal in a slow store has each reply and result before the run goes on", async () => {
  const [inner, queued] = [memoryStore(), []];
  const slow = async (id) => {
    const writer = await inner.open(id);
    const flush = async () => queued.splice(0).forEach((line) => void writer.append(line));
    return { ...writer, append: (line) => queued.push(line), flush };
  };
  const unstored = () => ["query", "reply", "result"].map((type) => countOf(queued, type));
  const seen = [];
  const look = () => void seen.push(unstored());
  const model = scripted(() => look() ?? "look(); await pay(1); look(); return 1");
  await invoke({ pay: counted(), look }, { model, hooks: [resume({ store: { ...inner, open: slow }, id: "job" })] });
  expect(seen).toEqual(Array(3).fill([0, 0, 0]));
});

test.each([
  ["a later version", (lines) => lines.with(0, '{"type":"jaz-ts conversation","version":2}'), "upgrade jaz-ts"],
  ["a cut line", (lines) => lines.with(1, lines[1].slice(0, 50)), "line 2: it is not JSON"],
  ["a wrong field", (lines) => lines.with(1, lines[1].replace('"opening":2', '"opening":"2"')), "checkpoint.opening"],
])("a record with %s is refused and left as it is", async (_, damage, message) => {
  const { open, store } = stored(["return 1"]);
  await open().send("a");
  const lines = damage(await linesOf(store, "conversation/chat"));
  const writer = await store.open("conversation/chat");
  await writer.replace(lines).then(writer.close);
  await expect(open().send("b")).rejects.toThrow(message);
  expect(await linesOf(store, "conversation/chat")).toEqual(lines);
});

test("a file that an editor has saved again still opens, or is refused, and is never taken for empty", async () => {
  const folder = newPath("chats");
  const { open } = stored(["return 1"], {}, { store: fileStore(folder) });
  await open().send("a");
  const path = join(folder, readdirSync(folder)[0]);
  const lines = readFileSync(path, "utf8").trimEnd().split("\n");
  const reordered = lines.map((line) => JSON.stringify(Object.fromEntries(Object.entries(JSON.parse(line)).reverse())));
  writeFileSync(path, `\ufeff${reordered.join("\r\n\r\n")}\r\n\r\n`);
  expect(await open().messages()).toMatchObject([{ value: 1 }]);
  writeFileSync(path, lines.join("\r"));
  await expect(open().send("b")).rejects.toThrow("line 1: it is not JSON");
});
