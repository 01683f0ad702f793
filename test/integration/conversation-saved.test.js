import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { describe, expect, test } from "vitest";
import { savedSuite } from "../conversation/saved-suite.js";
import { evaluate, lastTold, stored } from "../conversation/support.js";

describe("from the sandbox to the sandbox", () => savedSuite(sandboxRepl, sandboxRepl));
describe("from the native REPL to the native REPL", () => savedSuite(nativeRepl, nativeRepl));

test("a REPL that cannot save keeps its variables while it is open, and says so afterwards", async () => {
  const usual = sandboxRepl();
  const repl = { ...usual, open: (start) => ({ ...usual.open(start), save: undefined, restore: undefined }) };
  const { open, model } = stored(["const n = 1; return n", "return n", "return typeof n"], {}, { repl });
  const chat = open();
  expect([await chat.send("a"), await chat.send("b"), await open().send("c")]).toEqual([1, 1, "undefined"]);
  expect(lastTold(model)).toContain("this REPL cannot save them");
});

test("variables of another language are named, and never run", async () => {
  const { open, model } = stored(["return typeof n"]);
  await evaluate(open(), "const n = 1");
  expect(await open(undefined, { repl: { ...sandboxRepl(), language: "Other" } }).send("a")).toBe("undefined");
  expect(lastTold(model)).toContain("n (it was made in TypeScript)");
});

test("a REPL that fails to start loses no variable", async () => {
  const { open } = stored(["return n"]);
  await evaluate(open(), "const n = 1");
  const usual = sandboxRepl();
  const broken = {
    ...usual,
    open: (start) => ({ ...usual.open(start), restore: () => Promise.reject(new Error("no engine")) }),
  };
  await expect(open(undefined, { repl: broken }).send("a")).rejects.toThrow("no engine");
  expect(await open().send("b")).toBe(1);
});

test("a row that an input keeps in a closure comes back as a writable copy, and the model is told", async () => {
  const row = { id: 1 };
  const { open, model } = stored(["const mine = find(); return 0", "mine.id = 2; return mine.id"], { find: () => row });
  await open().send("a");
  expect([await open().send("b"), row.id]).toEqual([2, 1]);
  expect(lastTold(model)).toMatch(/cop(y|ies)/);
});

test("a long output is cut to 50,000 characters in the saved history", async () => {
  const { open } = stored(["print('x'.repeat(60_000))", "return 0"]);
  await open().send("a");
  const length = await evaluate(open(), "return __history__[0].output.length");
  expect(Math.round(length / 1000)).toBe(50);
});
