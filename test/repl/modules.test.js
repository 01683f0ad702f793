import { nativeRepl, pythonRepl, sandboxRepl } from "jaz-ts/repl";
import { expect, test } from "vitest";
import { play, resultOf } from "../support/agent.js";
import { recorded, replayed } from "../trace/support.js";
import { modulesSuite } from "./modules-suite.js";
import { project } from "./modules-support.js";

modulesSuite("quickjs");

const { repl } = project();
const promptOf = async (inputs, options) =>
  (await play("return 0", inputs, options)).model.requests[0].messages[0].content;

test.each([
  ["counter", /must be an array of names/],
  [[1], /must be an array of names/],
  [["@acme/absent/part"], /not installed in .*; run: npm install @acme\/absent$/],
  [["./absent.ts"], /no file at .*absent\.ts/],
  [["./lib"], /no file at/],
  [["lib/helpers.ts"], /write "\.\/lib\/helpers\.ts"/],
  [["node:fs"], /one of Node's own.*imports/],
  [["path"], /one of Node's own/],
  [["count*"], /no globs/],
  [[""], /no globs/],
])("modules: %j is refused at once", (modules, message) => {
  expect(() => repl({ modules })).toThrow(message);
});

test.each([nativeRepl, pythonRepl])("a REPL with no sandbox points to imports", (make) => {
  expect(() => make({ modules: ["acorn"] })).toThrow(/has none; list them in imports/);
});

test("a name in both lists runs in the sandbox, and the prompt names it once", async () => {
  const both = repl({ modules: ["counter"], imports: ["counter", "node:path"] });
  const code = 'import { next } from "counter"; import { basename } from "node:path"; return [next(), basename("a/b")]';
  const options = { repl: both };
  expect([await resultOf(code, {}, options), await resultOf(code, {}, options)]).toEqual(Array(2).fill([1, "b"]));
  expect(await promptOf({}, options)).toContain("You may import: node:path, counter.");
});

test.each([sandboxRepl, nativeRepl])("the prompt does not deny a name that the agent has", async (make) => {
  const options = { repl: make() };
  const fetch = () => "page";
  expect(await promptOf({}, options)).toContain("There is no fetch, process or require. No imports.");
  expect(await promptOf({ fetch }, options)).toContain("There is no process or require. No imports.");
  expect(await promptOf({ fetch }, { ...options, scope: { process: 1 } })).toContain("There is no require. No");
  expect(await promptOf({ fetch, process: 1, require: 2 }, options)).toContain("\nNo imports.");
  expect(await resultOf("return [fetch(), process]", { fetch, process: 1 }, options)).toEqual(["page", 1]);
});

test("a journal whose prompt denied fetch to an agent that had it still replays", async () => {
  const current = sandboxRepl();
  const earlier = { ...current, describe: (features) => current.describe({ ...features, variableNames: [] }) };
  const inputs = { fetch: () => "page" };
  const { path, model } = await recorded("return fetch()", inputs, { repl: earlier });
  expect(model.requests[0].messages[0].content).toContain("There is no fetch");
  expect(await replayed(path, inputs, { repl: current })).toBe("page");
});

test("prepare finds a module that cannot run, without an invoke", async () => {
  await expect(repl({ modules: ["needs-fs"] }).prepare()).rejects.toThrow("cannot run in the sandbox");
});

test("a module follows the paths of its tsconfig.json, and sees nothing of the host's environment", async () => {
  const files = {
    "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./*"] } } }',
    "rate.ts": "export const rate = 7;",
    "main.ts": 'import { rate } from "@/rate"; export default [rate, process.env, typeof process, import.meta];',
  };
  const options = { repl: project(files).repl({ modules: ["./main.ts"] }) };
  const seen = await resultOf('import seen from "./main.ts"; return seen', {}, options);
  expect(seen).toEqual([7, { NODE_ENV: "production" }, "undefined", {}]);
});
