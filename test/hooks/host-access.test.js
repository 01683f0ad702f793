import { invoke, tool } from "jaz-ts";
import { expect, test } from "vitest";
import { byDepth, observe, resultOf } from "../support/agent.js";

const watching = (onHostAccess) => ({ hooks: [{ name: "watcher", onHostAccess }] });

test("calls of plain functions and writes are shown, and tools, sub-invokes, built-ins and own data are not", async () => {
  const [seen, shop, list] = [[], { add: (a, b) => a + b }, []];
  const inputs = { shop, list, Box: class {}, echo: tool({ description: "Echoes", run: (value) => value }) };
  const code = `const own = [new URL("https://example.com").host]; own.push(await echo(1), await invoke({}));
    new Box(); shop.total = 1; list.push(2); return shop.add(1, 2)`;
  const options = watching(({ kind, target, self, args }) => void seen.push([kind, target, self, args]));
  expect(await invoke(inputs, { ...options, model: byDepth(code, "return 1") })).toBe(3);
  expect(seen).toEqual([
    ["construct", inputs.Box, undefined, []],
    ["write", shop, undefined, undefined],
    ["write", list, undefined, undefined],
    ["call", shop.add, shop, [1, 2]],
  ]);
});

test("wrap can change a result, with the outermost hook outermost, or keep a write from happening", async () => {
  const adding = (text) => ({ name: text, onHostAccess: () => ({ wrap: (perform) => perform() + text }) });
  expect(await resultOf(["return f()"], { f: () => "f" }, { hooks: [adding("a"), adding("b")] })).toBe("fba");

  const list = [];
  const wrap = () => {
    throw new Error("Not now.");
  };
  expect(
    await observe(
      "list.push(1)",
      { list },
      watching(() => ({ wrap })),
    ),
  ).toContain("Not now.");
  expect(list).toEqual([]);
});

test.each([
  ["throws", () => JSON.parse("{")],
  ["is async", async () => {}],
])("a handler that %s stops the run before the call", async (_, handler) => {
  const calls = [];
  await expect(resultOf(["f(); return 1"], { f: () => calls.push(1) }, watching(handler))).rejects.toMatchObject({
    name: "HookError",
  });
  expect(calls).toEqual([]);
});

test.each([
  ["with", watching(() => {})],
  ["without", {}],
])("a promise that starts its work in its own then is awaited, %s a hook", async (_, options) => {
  class Query extends Promise {
    // biome-ignore lint/suspicious/noThenProperty: such a query runs when it is awaited
    then(...callbacks) {
      return Promise.resolve("rows").then(...callbacks);
    }
  }
  expect(await resultOf(["return await sql()"], { sql: () => new Query(() => {}) }, options)).toBe("rows");
});
