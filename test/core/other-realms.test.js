import { runInNewContext } from "node:vm";
import { invoke, UsageError } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";

test("inputs may be an object of another realm, as those of the native REPL are under Jest", async () => {
  expect(await invoke(runInNewContext("({ n: 2 })"), { model: scripted(["return n"]) })).toBe(2);
});

test("an instance of another realm's class is still no record of inputs", async () => {
  await expect(invoke(runInNewContext("new (class {})()"), { model: scripted([]) })).rejects.toThrow(UsageError);
});
