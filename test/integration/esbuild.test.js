import { cpSync, readFileSync, renameSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { describe, expect, onTestFinished, test } from "vitest";
import { modelServer } from "../support/model-server.js";
import { BUNDLED, expectThreads, installedProject, LOST, writeFiles } from "./builds-support.js";

const project = installedProject();
const inProject = (path) => join(project.folder, path);
const MINIFIED = { minify: true, sourcemap: true };

/** Gives the command that runs the bundle. */
async function bundle(options, entry = "lib/main.ts") {
  rmSync(inProject("out"), { recursive: true, force: true });
  const extension = options.format === "cjs" ? ".cjs" : ".js";
  const files = { absWorkingDir: project.folder, entryPoints: { main: entry }, outExtension: { ".js": extension } };
  const usual = { bundle: true, platform: "node", format: "esm", external: ["jaz-ts"], logLevel: "error" };
  await build({ ...files, ...usual, outdir: "out", ...options });
  return [process.execPath, `out/main${extension}`];
}

function removeSources() {
  renameSync(inProject("lib"), inProject("lib-away"));
  onTestFinished(() => renameSync(inProject("lib-away"), inProject("lib")));
}

/** Bundles a program that has `show(inputs, options)`, which prints what the model reads. */
function bundleProgram(code, options) {
  const main = `import { codeOnly, describe, invoke, tool } from "jaz-ts";
    import { scripted } from "jaz-ts/testing";
    async function show(inputs, options) {
      const model = scripted(["return 1"]);
      await invoke(inputs, { model, ...options });
      console.log(model.requests[0].messages[1].content);
    }
    ${code}`;
  writeFiles(project.folder, { "case/main.ts": main });
  return bundle(options, "case/main.ts");
}

describe("a bundle shows the prompt of development", () => {
  test.each([
    ["minified", MINIFIED],
    ["as CommonJS", { ...MINIFIED, format: "cjs" }],
    ["with an inline map", { minify: true, sourcemap: "inline" }],
    ["with names kept, for an old target", { ...MINIFIED, keepNames: true, target: "es2016" }],
    ["with a map that only names its sources", { ...MINIFIED, sourcesContent: false }],
  ])("%s", async (_, options) => {
    expect(await project.check(await bundle(options), "prompt")).toEqual({ result: project.prompt, stderr: "" });
  });

  test("also of a bound function and a whole module, and runs agents off its thread", async () => {
    const command = await bundle(MINIFIED);
    expect((await project.check(command, "bound")).result).toBe(await project.inDevelopment("bound"));
    expect((await project.check(command, "module")).result).toContain("shop.find(id: number): Order\n  By number.");
    expectThreads((await project.check(command, "threads")).result);
  });

  test("so a journal of development resumes in it", async () => {
    expect(await project.inDevelopment("resume=run.jsonl,return 7")).toBe(7);
    expect((await project.check(await bundle(MINIFIED), "resume=run.jsonl")).result).toBe(7);
  });

  test("with no source file, but for a file of types alone, which the warning names", async () => {
    const command = await bundle(MINIFIED);
    removeSources();
    const { result, stderr } = await project.check(command, "prompt");
    expect(result).toBe(project.prompt.replace(/^(interface Money|type Currency) .*\n/gm, ""));
    expect(stderr).toMatch(/uses types from .*lib\/index, .*\n.*deploy the source files/);
  });
});

test("a map of over 16 MB, with names of three letters, is read only once", async () => {
  const parts = Array.from({ length: 40 }, (_, part) => {
    const functions = Array.from({ length: 200 }, (_, n) => {
      return `/** Does ${part}-${n}. */ export function f${n}(size: number) { return size + ${n} } // ${"x".repeat(2200)}`;
    });
    writeFiles(project.folder, { [`case/part${part}.ts`]: functions.join("\n") });
    return `import * as part${part} from "./part${part}";`;
  });
  const code = `${parts.join("\n")}
    import { rmSync } from "node:fs";
    const parts = [${parts.map((_, part) => `part${part}`)}];
    const last = (part) => Object.values(parts[part]).findLast((fn) => fn.name.length === 3);
    await show({ first: last(38) });
    rmSync("out/main.js.map");
    await show({ second: last(39) });`;
  const command = await bundleProgram(code, MINIFIED);
  expect(statSync(inProject("out/main.js.map")).size).toBeGreaterThan(16 * 2 ** 20);
  const { stdout } = await project.run(command);
  expect(stdout).toMatch(/first\(size: number\)\n {2}Does 38-.*second\(size: number\)\n {2}Does 39-/s);
});

describe("the warning comes once, and names the function, the cause and the fix", () => {
  const NO_MAP = "names no source map.*\n.*pass --sourcemap";
  test.each([
    ["is minified", { minify: true }, `main.js was minified, and ${NO_MAP}`],
    ["is minified under a banner", { minify: true, banner: { js: "/** Acme 1.0 */" } }, `was minified, and ${NO_MAP}`],
    ["is only bundled", {}, `main.js was compiled or bundled, and ${NO_MAP}`],
    ["does not name its map", { minify: true, sourcemap: "external" }, NO_MAP],
    ["lacks its map", MINIFIED, "main.js.map is missing", () => rmSync(inProject("out/main.js.map"))],
    ["lacks its sources", { ...MINIFIED, sourcesContent: false }, "checks.ts, is neither", removeSources],
  ])("for a program that %s", async (_, options, cause, deploy) => {
    const command = await bundle(options);
    deploy?.();
    const { result, stderr } = await project.check(command, "prompt");
    expect(result).not.toContain("The unpaid invoices");
    expect(stderr).toMatch(new RegExp(`of unpaid as written, because .*${cause}.*tool\\(.*describe\\(`, "s"));
    expect(stderr.split(LOST)).toHaveLength(2);
  });

  test("for an instance that has only fields, whose private ones are then listed", async () => {
    const code = "class Account { private pin = 1; owner = 'Ada' } await show({ account: new Account() });";
    expect((await project.run(await bundleProgram(code, { minify: true }))).stderr).toContain("of account as written");
  });
});

describe("there is no warning", () => {
  test("for what the user has described, a built-in or an installed library", async () => {
    const code = `import { parse } from "acorn";
      const [half, third, fourth] = [2, 3, 4].map((by) => (n: number) => n / by);
      await show({ half: describe(half, "Half"), third: describe(third, "A third", { append: true }) });
      await show({ fourth }, { descriptions: [[fourth, "A fourth"]] });
      await show({ fourth }, { protocol: codeOnly({ readSources: false }) });
      await show({ math: describe({ fourth }, "Fractions", { append: true }), parse, max: Math.max });
      await show({ fifth: tool({ description: "A fifth", input: Number, output: Number, run: (n) => n / 5 }) });`;
    const { stdout, stderr } = await project.run(await bundleProgram(code, { minify: true, packages: "external" }));
    expect(stdout).toContain("fifth(argument: number): Promise<number>\n  A fifth");
    expect(stderr).toBe("");
  });

  test.each([
    ["with a map", MINIFIED],
    ["with the comments that name each file", {}],
  ])("for a library in a bundle %s", async (_, options) => {
    const code = 'import { parse, Parser } from "acorn"; await show({ parse, Parser });';
    expect((await project.run(await bundleProgram(code, options))).stderr).toBe("");
  });

  test.each(["plain.js", "Node.js", "refunds.ts"])(
    "for dense JavaScript that a person began with // %s",
    async (name) => {
      const main = `// ${name}
import { invoke } from "jaz-ts"; import { scripted } from "jaz-ts/testing";
function f(a,b){if(a){return b};return a}
const embedded = "function g(a){var b=a;if(b){return a};const c=b;return c};export{g};let d=g;if(d){var e=d(1)};class h{}";
await invoke({ f, add: (a, b) => a + b, embedded }, { model: scripted(["return 1"]) });`;
      writeFiles(project.folder, { "plain.js": main });
      expect((await project.run([process.execPath, "plain.js"])).stderr).toBe("");
    },
  );
});

describe("another function's doc comment is never shown", () => {
  const READ = "/** Reads. */ function read(file: { size: number }) { return file.size }";
  const DROP = "/** Drops. */ function drop(user: { gone: number }) { return user.gone }";
  const program = (first, second, rest = "") => `${first}\n${second}\n${rest}\nawait show({ read, drop });`;

  async function expectNoDocs(command, cause) {
    const { stdout, stderr } = await project.run(command);
    expect(stdout).toMatch(/\nread\(\w\)\n<.*\ndrop\(\w\)\n</s);
    expect(stderr).toContain(`${cause} does not match the code that is running`);
  }

  test("when the map is left from another build", async () => {
    await bundleProgram(program(DROP, READ), MINIFIED);
    const stale = readFileSync(inProject("out/main.js.map"), "utf8");
    const command = await bundleProgram(program(READ, DROP), MINIFIED);
    writeFiles(project.folder, { "out/main.js.map": stale });
    await expectNoDocs(command, "main.js.map");
  });

  test("when a source that is not in the map has been edited", async () => {
    const [read, drop] = [READ, DROP].map((code) => code.replace(/return .*/, "return 1 }"));
    const command = await bundleProgram(program(read, drop), { ...MINIFIED, sourcesContent: false });
    const source = readFileSync(inProject("case/main.ts"), "utf8");
    // Dates can be as coarse as a second.
    utimesSync(inProject("out/main.js.map"), new Date(), new Date(Date.now() - 1000));
    writeFiles(project.folder, { "case/main.ts": source.replace(`${read}\n${drop}`, `${drop}\n${read}`) });
    await expectNoDocs(command, "main.ts");
  });

  test("when a new build replaces the files of a running program", async () => {
    const [read, drop] = [READ.replace("file.size", "file + 1"), DROP.replace("user.gone", "user - 1")];
    const replace = '(await import("node:fs")).cpSync("next-build", "out", { recursive: true });';
    await bundleProgram(program(drop, read, replace), MINIFIED);
    cpSync(inProject("out"), inProject("next-build"), { recursive: true });
    await expectNoDocs(await bundleProgram(program(read, drop, replace), MINIFIED), "main.js");
  });
});

test.each(["esm", "cjs"])("the package in a bundle as %s names the setting, and calls no model", async (format) => {
  const code = `const model = scripted(["return 1"]);
    invoke({}, { model }).catch((error) => console.log(\`\${error}\\n\${model.requests.length}\`));`;
  const { stdout, stderr } = await project.run(await bundleProgram(code, { minify: true, format, external: [] }));
  expect(stdout.split("\n")).toEqual([expect.stringMatching(BUNDLED), "0", ""]);
  expect(stderr).toBe("");
});

describe("the package in a bundle still works, with a warning", () => {
  const bundled = (code) => bundleProgram(code, { external: [], banner: { js: REQUIRE } });
  const REQUIRE =
    'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);';

  test("for the native REPL, with globs and a hosted model's price", async () => {
    const { baseUrl } = await modelServer(["return user.name"]);
    const code = `const { nativeRepl } = await import("jaz-ts/repl");
      const model = (await import("jaz-ts/models")).model("openai/gpt-4o", { baseUrl: "${baseUrl}", apiKey: "k" });
      console.log(await invoke({ user: { name: "Ada" } }, { model, repl: nativeRepl({ properties: ["*", "!key"] }) }));`;
    expect(await project.run(await bundled(code))).toMatchObject({ stdout: "Ada\n" });
  });

  test("for the sandbox, if the engine's files were copied beside it", async () => {
    const command = await bundled('console.log(await invoke({}, { model: scripted(["return 6 * 7"]) }));');
    for (const name of ["quickjs.wasm", "blank.bin", "blank.json"]) {
      cpSync(inProject(`node_modules/jaz-ts/dist/repl/quickjs/${name}`), inProject(`out/${name}`));
    }
    expect(await project.run(command)).toMatchObject({
      stdout: "42\n",
      stderr: expect.stringContaining("JAZ_BUNDLED"),
    });
  });
});
