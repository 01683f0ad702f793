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
