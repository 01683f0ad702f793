import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { codeOnly, invoke, tool } from "jaz-ts";
import { approval } from "jaz-ts/hooks";
import { sandboxRepl } from "jaz-ts/repl";
import { compileWorkflow, readTrace, record, toAtif } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import { jaz } from "../cli/support.js";
import { compiled, faithful, load, refusalOf, traced, tree } from "../trace/compile-support.js";
import { byTurn, cutBefore, fileWith, newPath } from "../trace/support.js";

test("a workflow runs in a process of its own, with no package to import, and prints nothing", async () => {
  const model = tree(
    "return invoke({ task: 'Double', n })",
    "const twice = (x) => { print(x); return 2 * x }\nreturn twice(n)",
  );
  const file = fileWith((await compiled(model, { n: 6 })).source, "workflow.mjs");
  const script = `import run from "./${basename(file)}"; console.log(await run({ n: 21 }))`;
  const output = execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: dirname(file), env: {} });
  expect(String(output)).toBe("42\n");
});

describe("a recorded answer is not given to another question", () => {
  test("an input that only the model read must be the same, or left out", async () => {
    const { workflow, header } = await faithful("return 'Paris'", () => ({
      task: "Name the capital",
      country: "France",
    }));
    expect(await workflow()).toBe("Paris");
    await expect(workflow({ country: "Japan" })).rejects.toThrow('written for one value of "country" (France)');
    await expect(workflow({ year: 1941 })).rejects.toThrow('had no input "year"');
    expect(header).toContain("Hard-coded, not computed: - main(): the whole result: 'Paris'");
    expect(header).toContain("OUTSIDE THE SANDBOX");
  });

  test("so must data and long texts, which are known by a digest", async () => {
    const make = () => ({
      task: "x".repeat(5000),
      rates: new Map([["usd", { rate: 1.5, at: new Date(0), n: 1n }]]),
      amount: 2,
    });
    const { workflow, source } = await faithful("return amount * 1.5", make);
    expect(await workflow({ ...make(), amount: 4 })).toBe(6);
    await expect(workflow({ ...make(), task: `${"x".repeat(4999)}y` })).rejects.toThrow('"task"');
    await expect(workflow({ ...make(), rates: new Map() })).rejects.toThrow('"rates"');
    expect(source.length).toBeLessThan(4000);
  });

  test("an answer that was read off a tool's output holds only for the same inputs", async () => {
    const make = () => ({ country: "France", search: async (name) => `About ${name}` });
    const { workflow } = await faithful(["const page = await search(country); print(page)", "return 'Paris'"], make);
    await expect(workflow({ ...make(), country: "Japan" })).rejects.toThrow('"country"');
  });

  test("but work that merely ends in a word may be done for any", async () => {
    const { workflow } = await faithful(["print(rows)", "for (const n of rows) out.push(n); return 'done'"], () => ({
      rows: [1],
      out: [],
    }));
    const out = [];
    expect([await workflow({ rows: [4, 5], out }), out]).toEqual(["done", [4, 5]]);
  });

  test.each([
    ["return { count: rows.length, mood: 'gloomy' }", "mood: 'gloomy'"],
    ["const labels = ['a', 'b']; return rows.map((n, i) => labels[i])", "['a', 'b']"],
    ["if (rows.length === 0) return null\nreturn 'Paris'", "main(): 'Paris'"],
    [["print(Math.max(...rows) * 11)", "return rows.map((n) => n / 44)"], "holds 44, which the model may have copied"],
    ["return `Of ${rows.length}, Paris is best`", "Paris is best"],
    ["const out = rows.map((n) => ({ n })); out[0].city = 'Paris'; return out", "out[0].city = 'Paris'"],
    ["return rows.map((n) => ({ n, mood: 'gloomy' }))", "mood: 'gloomy'"],
    ["return rows.length + Math.random()", "draws random numbers"],
    ["return [...new Set(rows).union(new Set())]", "`union`, which the sandbox has"],
    ["return rows.map((n) => n + 1)", "No hard-coded answer was found"],
  ])("what cannot be checked is in the header: %j", async (replies, note) => {
    expect((await compiled(replies, { rows: [3, 4] })).header).toContain(note);
  });

  test("an input that is too large to know again is named", async () => {
    const { header } = await compiled("return 7", { rows: Array(30_000).fill(7) });
    expect(header).toContain("may be written for the recorded `rows`");
  });
});

describe("what the sandbox kept the agent from stays undone", () => {
  test("Node's own globals are not defined", async () => {
    const replies = [
      "const id = process.pid; return id",
      "const seen = []; for (const n of [1]) { seen.push(n); seen.push(process.pid) }",
      "let got; try { got = { process } } catch (error) { got = error.name }",
      "return [seen, got, typeof fetch, globalThis.process, typeof require]",
    ];
    await faithful(replies);
  });

  test("an assignment to a constant stays undone", async () => {
    await faithful(["const n = 1", "n = 2", "const m = n; for (const step of [1, 2]) m += step", "return [n, m]"]);
  });

  test("Buffer is Node's own, and Temporal, which Node may lack, is refused", async () => {
    await faithful("return [typeof Blob, Buffer.from(text).toString('hex')]", () => ({ text: "é" }));
    expect(await refusalOf("return String(Temporal.Duration.from({ days: 1 }))")).toContain("uses `Temporal`");
  });

  test("an import that was refused is refused again, and one that was allowed works", async () => {
    const replies = [
      "import os from 'node:os'; return os.EOL",
      "const found = await import('node:os').then(() => true, (error) => error.name)",
      "import path, { basename as base } from 'node:path'\nimport * as all from 'path'",
      "import { sep as base } from 'node:path'\nreturn [found, path.extname('a.b'), all.sep, base]",
    ];
    await faithful(replies, undefined, { repl: sandboxRepl({ imports: ["node:path"] }) });
  });

  test("files work as they did, and a write that was refused is left out", async () => {
    const [folder, outside] = [newPath("files"), newPath("outside.txt")];
    mkdirSync(folder);
    const replies = [
      "fs.writeFile(outside, 'x'); return 0",
      "fs.writeFile(file, btoa(text), 'base64')",
      "import { readFile } from 'fs/promises'\nconst hex = await readFile(file, { encoding: 'hex' }).then((got) => got)",
      "import fs, { readFileSync } from 'node:fs'\nreturn [hex, fs.readFile(file), readFileSync(file), fs.stat(file).size]",
    ];
    const repl = sandboxRepl({ read: [folder], write: [folder] });
    const make = () => ({ outside, file: join(folder, "a", "b.txt"), text: "hello" });
    const { workflow, header } = await faithful(replies, make, { repl });
    await workflow({ ...make(), text: "again" });
    expect([existsSync(outside), readFileSync(make().file, "utf8")]).toEqual([false, "again"]);
    expect(header).toContain("It uses files");
    const inLoop = ["for (const path of [file, outside]) fs.writeFile(path, 'x')", "return 0"];
    expect(await refusalOf(inLoop, make(), { repl })).toContain("was refused part of what it tried");
  });

  test("a tool call that was not approved is left out, or the run is refused", async () => {
    const make = () => {
      const done = [];
      return { done, remove: tool({ description: "Removes", run: (name) => done.push(name) }) };
    };
    const options = { hooks: [approval(({ argument }) => argument !== "all")] };
    await faithful(["await remove('one'); print(await remove('all'))", "return done"], make, options);
    expect(await refusalOf("await remove('all').catch(() => {}); return 0", make(), options)).toContain(
      "did not let run",
    );
  });

  test.each([
    ["return eval('1')", "`eval`"],
    ["return new Function('return 1')()", "`Function`"],
    ["return Object.keys(globalThis).length", "`globalThis`"],
    ["const name = 'os'; return import(name).catch(() => 0)", "whose name is computed"],
    ["function f(await) { return await }\nreturn f(1)", "not valid in a module"],
  ])("%s is refused", async (reply, reason) => expect(await refusalOf(reply)).toContain(reason));

  test("hidden properties, and imports under an unknown policy, are refused", async () => {
    const hiding = { repl: sandboxRepl({ properties: ["name"] }) };
    expect(await refusalOf("return Object.keys(user)", { user: { name: "a", key: "b" } }, hiding)).toContain(
      "properties",
    );
    const protocol = codeOnly({ sections: { policy: false } });
    const silent = { protocol, repl: { ...sandboxRepl(), capabilities: undefined } };
    expect(await refusalOf("return import('os').catch(() => 0)", {}, silent)).toContain("which were allowed");
  });

  test("the policy comes from the REPL, whatever the prompt says of it", async () => {
    const protocol = codeOnly({ sections: { policy: "There is no fetch, process or require. No imports. No file." } });
    const repl = sandboxRepl({ imports: ["path"] });
    const code = "return [(await import('path')).basename('a/b'), await import('os').catch(() => 'refused')]";
    expect((await faithful(code, undefined, { protocol, repl })).live.value).toEqual(["b", "refused"]);
    const hiding = { protocol, repl: sandboxRepl({ properties: ["name"] }) };
    expect(await refusalOf("return Object.keys(user)", { user: { key: "b" } }, hiding)).toContain("properties");
  });
});

test.each([
  "*/ globalThis.hit = 1; /*",
  "\nglobalThis.hit = 1 //",
  "\u2028globalThis.hit = 1//",
  "`${globalThis.hit = 1}`\\",
  "\ud800globalThis.hit = 1",
  "\x1b[2J\x9b\u202e\r",
])("text from the model or the inputs stays text: %j", async (text) => {
  const literal = JSON.stringify(text);
  const root = [
    `[1].forEach(() => { throw Object.assign(new Error(${literal}), { name: ${literal} }) }); seen.push(1)`,
    `[1].forEach(() => { throw new Error(${literal}) }); seen.push(1)`,
    `return [await invoke({ task, note: ${literal} }), ${literal}]`,
  ];
  const { source } = await faithful(tree(root, `return ${literal}`), () => ({ task: text, label: text, seen: [] }));
  expect(globalThis.hit).toBeUndefined();
  expect(source).not.toMatch(/[^\P{Cc}\n]|\p{Cs}|\u202e/u);
});

test("a record that stops early compiles to what had been done, and an error", async () => {
  const { path } = await traced(["out.push(1)", "out.push(2); return out"], { out: [] });
  const source = await compileWorkflow(await readTrace(cutBefore(path, "finish", 1)));
  const out = [];
  await expect(load(source)({ out })).rejects.toThrow("stopped here");
  expect(out).toEqual([1]);
  expect(source).toContain("THE RECORDED RUN FAILED");
  await expect(compileWorkflow(await readTrace(cutBefore(path, "finish", 0)))).rejects.toThrow("ran no code");
});

test("of several runs in one journal, one must be chosen", async () => {
  const path = newPath();
  const hooks = [record(path)];
  await invoke({ n: 1 }, { key: "up", model: byTurn("return n + 1"), hooks });
  await invoke({ n: 1 }, { key: "down", model: byTurn("return n - 1"), hooks });
  const trace = await readTrace(path);
  await expect(compileWorkflow(trace)).rejects.toThrow(
    'holds 2 runs. Set root to a number from 0 to 1, or to a key: "up" and "down"',
  );
  await expect(compileWorkflow(trace, { root: 2 })).rejects.toThrow('has no run "2"');
  const results = ["down", 0].map(async (root) => load(await compileWorkflow(trace, { root }))({ n: 5 }));
  expect(await Promise.all(results)).toEqual([4, 6]);
});

test("a run compiles the same from its ATIF export", async () => {
  const model = tree(
    ["rows.pop(); rows.x.y; rows.pop()", "return invoke({ task: 'Count', rows })"],
    "return rows.length",
  );
  const { trace } = await traced(model, { rows: [1, 2], limits: { most: 3 } });
  const exported = await readTrace(fileWith(toAtif(trace), "run.json"));
  expect(await compileWorkflow(exported)).toBe(await compileWorkflow(trace));
});

test("jaz compile writes the module, and says why when it cannot", async () => {
  const [good, bad, out] = [
    await traced("return n + 1", { n: 1 }),
    await traced("return eval('1')"),
    newPath("out.mjs"),
  ];
  const [printed, written, refused, unknown] = await Promise.all([
    jaz(["compile", good.path]),
    jaz(["compile", good.path, "--root", "0", "--out", out]),
    jaz(["compile", bad.path]),
    jaz(["compile", good.path, "--root", "other"]),
  ]);
  expect([printed.code, written.code, refused.code, unknown.code]).toEqual([0, 0, 1, 2]);
  expect(readFileSync(out, "utf8")).toBe(printed.stdout);
  expect(await load(printed.stdout)({ n: 4 })).toBe(5);
  expect([refused.stdout, refused.stderr]).toEqual([
    "",
    expect.stringContaining("turn 0 of the root invoke uses `eval`"),
  ]);
});

test("Python, a foreign trace and what is no trace are refused with the reason", async () => {
  const { trace, path } = await traced("return 1");
  const python = { ...trace, roots: [{ ...trace.roots[0], language: "Python" }] };
  await expect(compileWorkflow(python)).rejects.toThrow("ran Python, and only TypeScript can be compiled");
  await expect(compileWorkflow({ ...trace, foreign: { name: "other", version: "1" } })).rejects.toThrow(
    "other wrote this",
  );
  await expect(compileWorkflow(path)).rejects.toThrow("pass await readTrace(path)");
});
