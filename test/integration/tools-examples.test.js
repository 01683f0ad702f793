import { expect, test } from "vitest";
import { runExample } from "../support/run-example.js";

test("fix-a-test turns a failing test into a passing one", async () => {
  expect((await runExample("fix-a-test")).join("\n")).toMatch(
    /^Scripted replies.*\nBefore: the tests fail\n.*replace "price.mjs".*After: the tests pass$/s,
  );
});
