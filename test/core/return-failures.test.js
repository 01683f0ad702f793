import { invoke, ReturnTypeError } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { byDepth } from "../support/agent.js";
import { failureOf } from "./support.js";

test.each([0, 2])("with maxReturnFailures %i, one more wrong result ends the invoke", async (maxReturnFailures) => {
  const model = scripted(() => 'return "three"');
  expect(await failureOf(invoke({}, { model, returns: Number, maxReturnFailures }))).toBeInstanceOf(ReturnTypeError);
  expect(model.requests).toHaveLength(maxReturnFailures + 1);
});

test("other errors do not count as failures of returns", async () => {
  const model = scripted(["null.x", 'return "three"', "null.x", "return 3"]);
  expect(await invoke({}, { model, returns: Number, maxReturnFailures: 1 })).toBe(3);
});

test("each sub-invoke has the cap too, and its parent can catch the error", async () => {
  const model = byDepth('return invoke({}, { returns: "number" }).catch((error) => error.name)', 'return "three"');
  expect(await invoke({}, { model, maxReturnFailures: 0 })).toBe("ReturnTypeError");
});

test.each([
  ["(string | number)[]", true],
  ["Record<string, 1 | 2>[]", true],
  ["Record<string, number> | number[]", false],
  ["number", false],
])("a bare item is told to go in a list only if nothing but a list will do: %s", async (returns, isTold) => {
  const error = await failureOf(invoke({}, { model: scripted(["return true"]), returns, maxReturnFailures: 0 }));
  expect(error.message.includes("`return [item]`")).toBe(isTold);
});
