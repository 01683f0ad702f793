// The fixtures were stored by the first release that had conversations, with scripted replies. Never make them again.
import { readFileSync } from "node:fs";
import { invoke } from "jaz-ts";
import { approval } from "jaz-ts/hooks";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { resume } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { fileWith } from "../trace/support.js";
import { allTold, approveAll, counted, evaluate, refundsWait, stored } from "./support.js";

const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), "utf8");

test.each([
  ["the sandbox", sandboxRepl],
  ["the native REPL", nativeRepl],
])("a paused conversation of version 1 opens whole in %s, and goes on", async (_, makeRepl) => {
  const inputs = { orders: [{ id: 9 }], refund: counted(() => "now"), notify: counted() };
  const options = { hooks: [refundsWait()], repl: makeRepl({ imports: ["node:path"] }) };
  const { open, store, model } = stored(["return [row.id, same === orders, join('a', 'b'), step]"], inputs, options);
  for (const [id, name] of Object.entries({
    "conversation/chat": "record-1.jsonl",
    "messages/chat": "archive-1.jsonl",
  })) {
    const writer = await store.open(id);
    await writer.replace(fixture(name).trimEnd().split("\n")).then(writer.close);
  }
  const chat = open();
  expect(await chat.messages()).toMatchObject([
    { id: "first", value: "x".repeat(33000), unsaved: [{ name: "gone" }] },
    { outcome: "failed", error: { name: "RangeError" } },
    { text: "Refund twice", outcome: "paused" },
  ]);
  expect(await chat.answer(approveAll(await chat.pending())).result).toEqual(["then", "then", "now"]);
  expect([inputs.notify.calls, inputs.refund.calls, model.requests]).toEqual([[], [2], []]);
  const checks = Object.entries(JSON.parse(fixture("record-1-checks.json")));
  const failed = await evaluate(
    chat,
    `return [${checks.map(([name, check]) => `(${check}) ? [] : ${JSON.stringify(name)}`)}].flat()`,
  );
  expect([checks.length, failed]).toEqual([22, []]);
  expect(await chat.send("And now?")).toEqual([1, true, "a/b", 1]);
  expect(allTold(model)).toMatch(/Define things.*Give up.*Refund twice.*And now/s);
});

test("a paused journal of version 1 goes on from its checkpoint", async () => {
  const inputs = { task: "Refund", next: () => 2, refund: counted(() => "now"), notify: counted() };
  const hooks = [resume(fileWith(fixture("paused-journal-1.jsonl"))), approval(() => true)];
  expect(await invoke(inputs, { key: "job", hooks })).toEqual(["then", "now"]);
  expect([inputs.notify.calls, inputs.refund.calls]).toEqual([[], [1]]);
});
