import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { describe, expect, test } from "vitest";
import { savedSuite } from "./saved-suite.js";
import { evaluate, lastTold, stored } from "./support.js";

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
