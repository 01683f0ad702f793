import { invoke } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { byDepth, onRepl } from "../support/agent.js";
import { project } from "./modules-support.js";

/** What `modules` does on every engine. */
export function modulesSuite(engine) {
  const { folder, link, repl: make } = project();
  link("workspace", "node_modules/linked");
  link("lib/other.js", "node_modules/counter/outside.js");
  const repl = make({
    engine,
    modules: ["counter", "@acme/dual", "compiled", "portable", "linked", "./lib/helpers.ts"],
  });
  const { play, resultOf, observe } = onRepl(() => repl);

  test("every form of import works on CommonJS, ES modules and TypeScript files", async () => {
    const code = `import counter, { next } from "counter"; import * as dual from "@acme/dual";
      import compiled, { named } from "compiled"; import helpers, { cents } from "./lib/helpers.ts";
      const again = await import("@acme" + "/dual");
      return [counter.next === next, dual.kind, dual.default, again === dual, compiled, named, cents(2), helpers.cents(1)]`;
    expect(await resultOf(code)).toEqual([true, "esm", "the default", true, 1, 2, 400, 200]);
    expect(await observe('import { absent } from "counter"')).toContain('"counter" has no export named absent');
  });

  test("inside a package, cycles, live bindings and default imports of CommonJS are as in Node", async () => {
    const code = 'import * as dual from "@acme/dual"; return [dual.call(), dual.calls, dual.inner]';
    expect(await resultOf(code)).toEqual(["esm1", 1, [1, 2]]);
  });

  test("the entry points of a package share its state, over turns", async () => {
    const first = 'import peek from "counter/peek"; import { next } from "counter"; next()';
    const second = 'import { next } from "counter"; import { read } from "counter/fp"; next(); return [peek(), read()]';
    expect(await resultOf([first, second])).toEqual([2, 2]);
  });

  test("a library that is imported as _ is not replaced by the value of a trailing expression", async () => {
    expect(await resultOf(["1", 'import _ from "counter"; _.next()', "_.next()", "return _.next()"])).toBe(3);
  });

  test("each invoke has its own copy, a sub-invoke too", async () => {
    const count = 'import { next } from "counter"; next();';
    const model = byDepth(`${count} return [await invoke({}), next()]`, `${count} return next()`);
    expect([await invoke({}, { repl, model }), await invoke({}, { repl, model })]).toEqual(Array(2).fill([2, 2]));
  });

  test("a library's writes to live data are real", async () => {
    const row = {};
    await resultOf('import { mark } from "./lib/helpers.ts"; return mark(row)', { row });
    expect(row).toEqual({ seen: true });
  });

  test("a library's async generator works on the host's", async () => {
    async function* numbers() {
      yield* [1, 2];
    }
    const code = 'import { doubled } from "./lib/helpers.ts"; return Array.fromAsync(doubled(numbers()))';
    expect(await resultOf(code, { numbers })).toEqual([2, 4]);
  });

  test("a library's async function stops with the turn that called it", async () => {
    let release;
    const slow = new Promise((resolve) => (release = resolve));
    const calls = [];
    const inputs = { wait: () => slow, release, note: (text) => void calls.push(text) };
    const start = 'import { inTurn } from "./lib/helpers.ts"; inTurn(wait, () => note("stale")); null.fails';
    await resultOf([start, 'await inTurn(release, wait, wait, () => note("live")); return 0'], inputs);
    expect(calls).toEqual(["live"]);
  });

  test("a package that can do without Node's modules loads, and says so where it cannot", async () => {
    const facts = 'import p from "portable"; print(p.os, p.http, p.path, p.store, p.mode, (await p.later()).default)';
    const { seen, value } = await play([facts, "p.read()", "return p.call(() => 1)"]);
    expect([seen[0], value]).toEqual([expect.stringContaining("none none {} memory production memory"), 1]);
    expect(seen[1]).toContain(`portable/index.js needs Node's own module "fs"`);
  });

  test("a library does not take the agent's variables for globals", async () => {
    const replies = ['const URL = "", Map = 0, window = 7', 'import { sees } from "portable"; return sees()'];
    expect(await resultOf(replies, { document: "text" })).toEqual([
      "undefined",
      "undefined",
      "a:",
      0,
      "undefined",
      "Map",
    ]);
  });

  test("an error from a library names the agent's line, and no path of the host", async () => {
    const caught = 'import { fail } from "./lib/helpers.ts"; try { fail() } catch ({ stack }) { print(stack, fail) }';
    const { seen } = await play([caught, "fail()", "return 0"]);
    expect(seen[0]).toContain("at fail");
    expect(seen[1]).toMatch(/RangeError: from the library\s+at line 1: fail\(\)/);
    expect(seen.join()).not.toContain(folder);
  });

  test("agent code can import no file of the host but a listed package's code", async () => {
    const inPackage = "../../lib/other.js outside.js token.json token notes.txt .hidden.js node_modules/inner absent";
    const specifiers = [
      ...`${inPackage} broken`.split(" ").map((path) => `counter/${path}`),
      ...["@acme/dual/private.js", "linked/keys.js", "needs-fs", "./lib/other.js", "./lib/helpers.ts/../other.js"],
      ...[`${folder}/lib/other.js`, "node:fs"],
    ];
    const code = "return Promise.all(specifiers.map((name) => import(name).then(() => name, String)))";
    const outcomes = await resultOf(code, { specifiers });
    expect(outcomes).toEqual(specifiers.map(() => expect.stringMatching(/^PolicyError: .*counter, @acme\/dual/)));
    expect(outcomes.slice(0, -2).join()).not.toContain(folder);
  });

  test("a package that needs Node's own modules is refused with the reason, before any model call", async () => {
    const model = scripted(["return 1"]);
    await expect(invoke({}, { model, repl: make({ engine, modules: ["needs-fs"] }) })).rejects.toMatchObject({
      name: "UsageError",
      message: expect.stringMatching(
        /"needs-fs" cannot run .*needs-fs\/files.js needs Node's own module "fs".*imports/,
      ),
    });
    expect(model.requests).toEqual([]);
  });
}
