import { join } from "node:path";
import { readonly, stream, tool } from "jaz-ts";
import { approval } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { resume } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/loopback.js";

async function eventsOf(replies, inputs, options) {
  const events = [];
  try {
    for await (const event of stream(inputs, { model: scripted(replies), ...options })) events.push(event);
  } catch (error) {
    if (error.name !== "PausedError") throw error;
  }
  return events;
}

async function exitFor(value) {
  const events = await eventsOf(["await get(); return 1"], { get: tool({ description: "", run: () => value }) });
  return events.find(({ type }) => type === "callExit");
}

class Client {
  key = "hunter2";
  toJSON() {
    return { key: this.key };
  }
}

test.each([
  [
    "what JSON.stringify would turn into null or {}",
    [NaN, 2n ** 64n, new Set([1]), new Uint8Array([2])],
    ["NaN", "18446744073709551616", [1], [2]],
  ],
  [
    "maps",
    [
      new Map([["a", 1]]),
      new Map([
        [1, "a"],
        ["1", "b"],
      ]),
    ],
    [
      { a: 1 },
      [
        [1, "a"],
        ["1", "b"],
      ],
    ],
  ],
  ["values that have a text", [new Date(0), new URL("a:b")], ["1970-01-01T00:00:00.000Z", "a:b"]],
  ["an instance, whose fields may be secret", { client: new Client() }, { client: "Client {…}" }],
  [
    "a getter, which must not run",
    Object.defineProperty({}, "a", { enumerable: true, get: expect.unreachable }),
    { a: "(getter)" },
  ],
  ["undefined", { a: undefined, b: [undefined] }, { b: [null] }],
  ["a key named __proto__", JSON.parse('{ "__proto__": 1 }'), JSON.parse('{ "__proto__": 1 }')],
  ["read-only data", readonly([{ a: 1 }]), [{ a: 1 }]],
])("an event's JSON has %s", async (_, value, json) => {
  expect((await exitFor(value)).valueJson).toEqual(json);
});

const cycle = [];
cycle.push(cycle);
const doubling = Array.from({ length: 60 }).reduce((inner) => [inner, inner], []);

test.each([
  ["a long string", "x".repeat(100_001)],
  ["a huge sparse array", new Array(2 ** 31)],
  ["a cycle", cycle],
  ["a value nested 70 deep", Array.from({ length: 70 }).reduce((inner) => [inner], 1)],
  ["shared parts that would expand for ever", doubling],
])("%s has only a preview, never a cut JSON value", async (_, value) => {
  const exit = await exitFor(value);
  expect(exit.value).toEqual(expect.any(String));
  expect(exit).not.toHaveProperty("valueJson");
});

test("an argument is copied when the call is made, and the agent's toJSON does not run", async () => {
  const code =
    "const a = { n: 1, b: new (class { toJSON() { log.push(1); return 'x' } })() }; await put(a); a.n = 2; return log.length";
  const events = await eventsOf([code], { log: [], put: tool({ description: "", run() {} }) });
  expect(events.find(({ type }) => type === "callSend").argumentJson.n).toBe(1);
  expect(events.at(-1).valueJson).toBe(0);
});

test("only what a journal supplied is marked as replayed, and not what another hook did", async () => {
  const path = join(scratchFolder(), "run.jsonl");
  const act = tool({ description: "", run: (n) => n });
  const run = async (replies, ask) => {
    const events = await eventsOf(replies, { act }, { key: "k", hooks: [resume(path), approval(ask)] });
    const spans = events.filter(({ type }) => /^(query|exec|call)/.test(type));
    return spans.map(({ type, replayed }) => type + (replayed ? "*" : "")).join(" ");
  };
  const code = "await act(1); await act(2); await act(3).catch(() => {})";
  expect(await run([code], ({ argument }) => argument === 1 || approval.later)).not.toContain("*");
  expect(await run(["return 1"], ({ argument }) => argument === 2)).toBe(
    "querySend* queryExit* execSend* callSend* callExit* callSend callExit callSend callExit execExit* " +
      "querySend queryExit execSend execExit",
  );
});
