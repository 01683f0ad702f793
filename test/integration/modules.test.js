import { readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { invoke } from "jaz-ts";
import { pythonRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { compileWorkflow } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import { run } from "../cli/support.js";
import { modulesSuite } from "../repl/modules-suite.js";
import { installed, PROJECT, project } from "../repl/modules-support.js";
import { byDepth, patient, play, resultOf } from "../support/agent.js";
import { traced } from "../trace/compile-support.js";
import { byTurn, cutBefore, newPath, recorded, replayed, resumed } from "../trace/support.js";

describe("on V8", () => modulesSuite("v8"));

const COUNT = 'import { next } from "counter"; import peek from "counter/peek"; next();';
const refusalOf = (repl) =>
  invoke({}, { repl, model: scripted([]) }).catch(({ name, message }) => `${name}: ${message}`);

describe.each(["quickjs", "v8"])("limits on %s", (engine) => {
  const { repl: make } = project({
    ...PROJECT,
    ...installed("slow", {
      "index.js": 'exports.part = require("./part"); while (globalThis.spins); exports.last = "loaded";',
      "part.js": 'exports.whole = require("./index");',
    }),
    "endless.js": "for (;;);",
    "huge.js": "const kept = []; for (;;) kept.push(new Array(100_000).fill(1.5));",
  });

  test("a library that the time limit stops as it loads is not left half loaded", async () => {
    const repl = make({ engine, modules: ["slow"], timeoutMs: 300, maxTimeoutMs: 20_000 });
    const again = patient('spins = false; import slow from "slow"; return [slow.last, slow.part.whole === slow]');
    const { value, seen } = await play(['let spins = true; import "slow"', again], {}, { repl });
    expect([seen[0], value]).toEqual([expect.stringContaining("TimeLimitError"), ["loaded", true]]);
  });

  test("one that never loads, or does not fit, is refused with the limit to raise", async () => {
    expect(await refusalOf(make({ engine, modules: ["./endless.js"], timeoutMs: 50 }))).toMatch(/raise timeoutMs/);
    expect(await refusalOf(make({ engine, modules: ["./huge.js"], memoryMb: 16 }))).toMatch(/raise memoryMb/);
  });
});

test("a module is loaded afresh after the turn that imported it was undone", async () => {
  const repl = project().repl({ modules: ["counter"], memoryMb: 16 });
  const runaway = `${COUNT} globalThis.all = []; for (;;) all.push(new Uint8Array(1e6))`;
  const { value, seen } = await play([runaway, `${COUNT} return peek()`], {}, { repl });
  expect([seen[0], value]).toEqual([expect.stringContaining("put back"), 1]);
});

test("a module is loaded afresh after V8 has restarted", async () => {
  const repl = project().repl({ engine: "v8", modules: ["counter"], timeoutMs: 300, maxTimeoutMs: 20_000 });
  const runaway = "Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)";
  const { value, seen } = await play([patient(COUNT), runaway, patient(`${COUNT} return peek()`)], {}, { repl });
  expect([seen[1], value]).toEqual([expect.stringContaining("had to restart"), 1]);
});

test("a sub-invoke can have modules that its parent lacks", async () => {
  const model = byDepth(
    'return [await invoke({}), await import("counter").catch((e) => e.name)]',
    `${COUNT} return peek()`,
  );
  const repl = project().repl({ modules: ["counter"] });
  expect(await invoke({}, { model, byDepth: { 2: { repl } } })).toEqual([1, "PolicyError"]);
});

test("agent code cannot have the host bundle without end", async () => {
  const repl = project().repl({ modules: ["counter"] });
  const code = "return Promise.all(Array.from({ length: 202 }, (_, n) => import(`counter/${n}`).catch(String)))";
  const refused = (await resultOf(code, {}, { repl })).filter((text) => text.includes("At most 200 subpaths"));
  expect(refused).toHaveLength(2);
});

test.each([
  ["a missing dependency", 'import "absent";', /Could not resolve "absent", at .*entry\.js:1/],
  ["a syntax error", "\nlet let;", /entry\.js:2/],
  ["top-level await", "export const a = await 1;", /Top-level await is not supported, at/],
  ["a native addon", 'require("./addon.node");', /needs a native addon.*imports/],
  ["an import of Node's own", 'import { open } from "node:fs"; open();', /needs Node's own module "node:fs"/],
  ["a global of Node's", "process.on();", /needs the global process, which/],
  ["an error", 'throw new Error("No licence")', /threw Error: No licence\./],
])("a module with %s is refused with the reason", async (_, text, reason) => {
  const { repl } = project({ "entry.js": text, "addon.node": "" });
  const refusal = await refusalOf(repl({ modules: ["./entry.js"] }));
  expect(refusal).toMatch(/^UsageError: The module "\.\/entry\.js" cannot run in the sandbox: /);
  expect(refusal).toMatch(reason);
});

test("a computed import in a listed file gives agent code none of its neighbours", async () => {
  const files = { "lib/load.js": "export const load = (name) => import(`./${name}.json`);", "lib/keys.json": "1" };
  const code = 'import { load } from "./lib/load.js"; return load("keys").catch(String)';
  const repl = project(files).repl({ modules: ["./lib/load.js"] });
  expect(await resultOf(code, {}, { repl })).toMatch(/load\.js needs "\.\/keys\.json"/);
});

describe("the cache", () => {
  const versionIn = (repl) => resultOf('import version from "versioned"; return version', {}, { repl });
  const version = (text) => ({ "index.js": `module.exports = ${text};` });

  test("an upgrade that keeps sizes and times reaches a new REPL, and not one that is in use", async () => {
    const { folder, write, repl } = project();
    const install = (text) => {
      write(installed("versioned", { ...version('require("./n")'), "n.js": `module.exports = ${text};` }));
      utimesSync(join(folder, "node_modules/versioned/n.js"), 1000, 1000);
    };
    install(1);
    const inUse = repl({ modules: ["versioned"] });
    expect(await versionIn(inUse)).toBe(1);
    install(2);
    expect([await versionIn(repl({ modules: ["versioned"] })), await versionIn(inUse)]).toEqual([2, 1]);
  });

  test("so does a link to another version, and a change of the manifest", async () => {
    const versions = {
      ...installed(".v1", version(1)),
      ...installed(".v2", { ...version(2), "3.js": "exports.n = 3" }),
    };
    const { folder, link, write, repl } = project(versions);
    link("node_modules/.v1", "node_modules/versioned");
    expect(await versionIn(repl({ modules: ["versioned"] }))).toBe(1);
    rmSync(join(folder, "node_modules/versioned"));
    link("node_modules/.v2", "node_modules/versioned");
    expect(await versionIn(repl({ modules: ["versioned"] }))).toBe(2);
    write({ "node_modules/.v2/package.json": '{ "main": "3.js" }' });
    expect(await versionIn(repl({ modules: ["versioned"] }))).toEqual({ n: 3 });
  });

  test("a REPL whose module was refused works once that is mended", async () => {
    const { write, repl: make } = project(installed("versioned", version("(")));
    const repl = make({ modules: ["versioned"] });
    await expect(versionIn(repl)).rejects.toThrow("cannot run in the sandbox");
    write(installed("versioned", version(1)));
    expect(await versionIn(repl)).toBe(1);
  });

  function command() {
    const { folder: cwd } = project();
    const cache = join(cwd, "lib/cache");
    const reply = 'import { next } from "counter"; return next() + 40';
    const count = async (env) => {
      const { code, stdout } = await run([reply], ["-c", "Count", "--module", "counter"], {
        cwd,
        env: { JAZ_CACHE_DIR: cache, ...env },
      });
      expect([code, stdout]).toEqual([0, "41\n"]);
    };
    return { cwd, count, files: () => readdirSync(join(cache, "modules")).map((name) => join(cache, "modules", name)) };
  }

  test("processes that start together leave one file, which the next one uses", async () => {
    const { count, files } = command();
    await Promise.all([count(), count(), count()]);
    expect(files()).toHaveLength(1);
    const { ino } = statSync(files()[0]);
    await count();
    expect(statSync(files()[0]).ino).toBe(ino);
  });

  test("a damaged file is replaced", async () => {
    const { count, files } = command();
    await count();
    const [file] = files();
    for (const damage of [(text) => text.replace("count=0", "count=7"), (text) => text.slice(0, 100), () => ""]) {
      const damaged = damage(readFileSync(file, "utf8"));
      expect(damaged).not.toBe(readFileSync(file, "utf8"));
      writeFileSync(file, damaged);
      await count();
    }
  });

  test("a folder that cannot be written does no harm", async () => {
    const { cwd, count } = command();
    await count({ JAZ_CACHE_DIR: join(cwd, "lib/rates.json") });
  });
});

describe("the command", () => {
  const settings = (replKind) => ({
    "config/jaz-ts.json": JSON.stringify({ replKind, replOptions: { modules: ["counter"] } }),
  });

  test("--module adds to the saved modules, and chooses the sandbox", async () => {
    const { folder: cwd } = project({ ...PROJECT, ...settings("native") });
    const reply = 'import { next } from "counter"; import { cents } from "./lib/helpers.ts"; return cents(next())';
    const { stdout, prompts } = await run([reply], ["-c", "Go", "--module", "./lib/helpers.ts"], { cwd });
    expect([stdout, prompts[0]]).toEqual(["200\n", expect.stringContaining("import: counter, ./lib/helpers.ts.")]);
  });

  test("an instance of a library's class in the result is printed with its contents", async () => {
    const money = `export class Money { #cents; constructor(cents) { this.#cents = cents; } toJSON() { return this.#cents; } }
      export class Tag { name = "a"; self = this; }`;
    const reply = `import { Money, Tag } from "./money.js";
      return { list: [new Money(1)], map: new Map([[1, new Set([new Money(2)])]]), tag: new Tag() }`;
    const { stdout } = await run([reply], ["-c", "Go", "--module", "./money.js"], {
      cwd: project({ "money.js": money }).folder,
    });
    expect(stdout.replace(/\s+/g, " ")).toBe(
      "{ list: [ 1 ], map: Map(1) { 1 => Set(1) { 2 } }, tag: <ref *1> { name: 'a', self: [Circular *1] } } ",
    );
  });

  test("saved modules are set aside in another REPL", async () => {
    const { stdout, prompts } = await run(["return 1"], ["-c", "Go"], { cwd: project(settings("native")).folder });
    expect([stdout, prompts[0]]).toEqual(["1\n", expect.stringContaining("No imports.")]);
  });

  test("a module that cannot run is a usage error, and nothing runs", async () => {
    const ended = await run([], ["-c", "Go", "--module", "needs-fs"], { cwd: project().folder });
    expect(ended).toMatchObject({ code: 2, stderr: expect.stringContaining(`Node's own module "fs"`), requests: [] });
  });
});

describe("journals", () => {
  const files = {
    ...PROJECT,
    "dice.js": "const first = Math.random(); export const roll = () => [first, Date.now()];",
  };
  const modules = ["counter", "./dice.js"];
  const replies = [
    `const order = []; const note = (name) => () => order.push(name); setTimeout(note("timer"), 20);
     await Promise.all(["counter/peek", "./dice.js", "counter/fp"].map((name) => import(name).then(note(name))));`,
    `${COUNT} import { roll } from "./dice.js"; print(order, roll())`,
    "return [order, roll()[0], peek()]",
  ];

  test("a run replays and resumes the same way, on either engine and however long bundling takes", async () => {
    const { repl } = project(files);
    const { path, value } = await recorded(replies, {}, { repl: repl({ modules }) });
    for (const other of [repl({ modules }), project(files).repl({ modules, engine: "v8" })]) {
      expect(await replayed(path, {}, { repl: other })).toEqual(value);
      const model = byTurn(...replies);
      expect(await resumed(cutBefore(path, "query", 2), {}, { repl: other, model })).toEqual(value);
      expect(model.requests).toHaveLength(1);
    }
  });

  test("a run that was refused its module resumes once that is mended", async () => {
    const { repl, write } = project({ "a.js": 'require("fs")' });
    const path = newPath();
    const go = () =>
      resumed(path, {}, { repl: repl({ modules: ["./a.js"] }), model: byTurn('return import("./a.js")') });
    await expect(go()).rejects.toThrow("cannot run in the sandbox");
    write({ "a.js": "export const a = 1;" });
    expect(await go()).toEqual({ a: 1 });
  });

  test("a compiled workflow imports the modules as the sandbox did, and no others", async () => {
    const { folder, repl } = project();
    const code = `${COUNT} import one, { named } from "compiled"; import { read } from "counter/fp";
      const refused = await import("portable").catch(({ name }) => name);
      return [_.next(), peek(), read(), one, named, (await import("@acme/dual")).default, refused]`;
    const replies = ['import _ from "counter"; _.next()', "_.next()", code];
    const { trace, live } = await traced(
      replies,
      {},
      { repl: repl({ modules: ["counter", "compiled", "@acme/dual"] }) },
    );
    const [file, source] = [join(folder, "workflow.mjs"), await compileWorkflow(trace)];
    writeFileSync(file, source);
    expect(live.value).toEqual([4, 4, 4, 1, 2, "the default", "PolicyError"]);
    expect(await createRequire(file)(file).default({})).toEqual(live.value);
    expect(source).toContain("It imports `counter`");
  });
});

test("Pyodide's prompt does not deny the network to an agent that has fetch", async () => {
  const promptFor = async (inputs) => (await play("return 0", inputs, { repl: pythonRepl() })).model.requests[0];
  expect((await promptFor({})).messages[0].content).toContain("no network");
  expect((await promptFor({ fetch: () => "" })).messages[0].content).not.toContain("no network");
});
