import { PassThrough } from "node:stream";
import { sandboxRepl } from "jaz-ts/repl";
import { expect, test } from "vitest";
import { play } from "../support/agent.js";

test.each([
  ["the memory limit", "new Uint8Array(1e9)", { memoryMb: 16 }, /MemoryLimitError/],
  ["a rollback", "globalThis.all = []; for (;;) all.push(new Uint8Array(1e6))", { memoryMb: 16 }, /put back/],
  [
    "one endless built-in call",
    "Array.prototype.indexOf.call({ length: 2 ** 50 }, 1)",
    { timeoutMs: 300 },
    /TimeLimit/,
  ],
])("a loop that is stopped by %s closes the host's generator", async (_, body, options, expected) => {
  const steps = [];
  function* rows() {
    try {
      steps.push("opened");
      yield 1;
    } finally {
      steps.push("closed");
    }
  }
  const replies = [`for (const row of rows()) { ${body} }`, "return [...steps]"];
  const { value, seen } = await play(replies, { rows, steps }, { repl: sandboxRepl(options) });
  expect(seen[0]).toMatch(expected);
  expect(value).toEqual(["opened", "closed"]);
});

test("a stop leaves open a writable stream that no loop was reading", async () => {
  const socket = new PassThrough();
  const repl = sandboxRepl({ memoryMb: 16 });
  const { seen } = await play(["connect(); new Uint8Array(1e9)", "return 0"], { connect: () => socket }, { repl });
  expect([seen[0], socket.destroyed]).toEqual([expect.stringContaining("MemoryLimitError"), false]);
});

test("a loop that an earlier turn left unfinished is closed when the invoke returns", async () => {
  const steps = [];
  function* rows() {
    try {
      yield 1;
    } finally {
      steps.push("closed");
    }
  }
  const stuck = "(async () => { for (const row of rows()) await new Promise(() => {}) })(); 0";
  const { value } = await play([stuck, "return steps.length"], { rows, steps });
  expect([value, steps]).toEqual([0, ["closed"]]);
});
