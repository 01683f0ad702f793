import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, test } from "vitest";
import { modelServer } from "../support/model-server.js";
import { pack } from "../support/pack.js";

/** `.ci/run` lists other versions of Node here. */
const nodes = [process.execPath, ...(process.env.OTHER_NODES?.split(delimiter) ?? [])];
const root = mkdtempSync(join(tmpdir(), "jaz-package-"));
const run = async (command, args, options) => (await promisify(execFile)(command, args, options)).stdout;
const REPLY = 'const island: string = "Biscoe"; return penguins.filter((bird) => bird.Island === island).length';
const PROGRAM = `import { invoke } from "jaz-ts";
import { budgetPool } from "jaz-ts/hooks";
const penguins = [{ Island: "Biscoe" }, { Island: "Dream" }];
console.log(await invoke({ task: "Count", penguins }, { returns: "number", hooks: [budgetPool({ calls: 1 })] }));`;

async function install(name, specifier) {
  const cwd = join(root, name);
  mkdirSync(cwd);
  writeFileSync(join(cwd, "package.json"), "{}");
  writeFileSync(join(cwd, "main.mjs"), PROGRAM);
  cpSync("examples/penguins/penguins.csv", join(cwd, "penguins.csv"));
  await run("npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", specifier], { cwd });
}

async function settingsFor(name) {
  const { baseUrl } = await modelServer(() => REPLY);
  const env = {
    PATH: process.env.PATH,
    JAZ_MODEL: "openai/test",
    JAZ_BASE_URL: baseUrl,
    JAZ_CONFIG_DIR: join(root, "config"),
  };
  return { cwd: join(root, name), env };
}

let tarball;
beforeAll(async () => {
  tarball = await pack(join(root, "copy"));
  await Promise.all([install("packed", tarball), install("git", `git+file://${resolve(".")}`)]);
});
afterAll(() => rmSync(root, { recursive: true }));

test.each(["packed", "git"].flatMap((name) => nodes.map((node) => [name, node])))(
  "the %s install runs the library and the command on %s",
  async (name, node) => {
    const settings = await settingsFor(name);
    expect(await run(node, ["main.mjs"], settings)).toBe("1\n");
    const command = ["node_modules/.bin/jaz", "-c", "Count", "--input", "penguins=penguins.csv"];
    expect(await run(node, command, settings)).toBe("168\n");
  },
);

test.each(nodes)("the packed install reads a workbook and Parquet on %s", async (node) => {
  const program = `import { readInput } from "jaz-ts/files";
    const { value } = await readInput(process.argv[1]);
    console.log(value["orders-libreoffice.xlsx"].Orders[1].total, value["orders-polars.parquet"][1].total);`;
  const glob = resolve("test/files/fixtures/orders-{libreoffice,polars}.*");
  expect(await run(node, ["--input-type=module", "-e", program, glob], await settingsFor("packed"))).toBe(
    "90.14 90.14\n",
  );
});

test("the packed install has the Python files of pythonTools, and no bytecode", () => {
  const listed = (folder) => readdirSync(folder, { recursive: true }).sort();
  const isPython = (path) => path.endsWith(".py");
  const packed = listed(join(root, "packed/node_modules/jaz-ts/dist/tools/python"));
  expect(packed.filter(isPython)).toEqual(listed("src/tools/python").filter(isPython));
  expect(packed.filter((path) => path.includes("__pycache__"))).toEqual([]);
});

test.each(["packed", "git"])(
  "the %s install is under 60 MB, and none of its dependencies has an install script",
  (name) => {
    const folder = join(root, name, "node_modules");
    const sizes = readdirSync(folder, { recursive: true }).map((path) => statSync(join(folder, path)).size);
    expect(sizes.reduce((a, b) => a + b)).toBeLessThan(60e6);
    const { packages } = JSON.parse(readFileSync(join(root, name, "package-lock.json"), "utf8"));
    expect(Object.keys(packages).filter((path) => packages[path].hasInstallScript)).toEqual([]);
  },
);

test.each([
  ["azure/x", { AZURE_RESOURCE_NAME: "acme", AZURE_API_KEY: "a-key" }, "@ai-sdk/azure@3"],
  ["bedrock/x", { AWS_REGION: "us-east-1", AWS_BEARER_TOKEN_BEDROCK: "a-key" }, "@ai-sdk/amazon-bedrock@4"],
  ["vertex/x", { GOOGLE_VERTEX_API_KEY: "a-key" }, "@ai-sdk/google-vertex@4"],
])("%s without its package gives the command that installs it", async (id, keys, peer) => {
  const { cwd, env } = await settingsFor("packed");
  const settings = { cwd, env: { ...env, ...keys, JAZ_MODEL: id, JAZ_CACHE_DIR: join(root, "cache") } };
  await expect(run(process.execPath, ["main.mjs"], settings)).rejects.toThrow(`npm install --ignore-scripts ${peer}`);
});

test("--module without esbuild gives the command that installs it", async () => {
  const { cwd, env } = await settingsFor("packed");
  const command = ["node_modules/.bin/jaz", "-c", "Count", "--module", "acorn"];
  const ended = run(process.execPath, command, { cwd, env: { ...env, JAZ_CACHE_DIR: join(root, "cache") } });
  await expect(ended).rejects.toThrow("npm install --ignore-scripts esbuild@");
});

test("a program bundled by esbuild works when the package is left external", async () => {
  const settings = await settingsFor("packed");
  const files = { entryPoints: [join(settings.cwd, "main.mjs")], outfile: join(settings.cwd, "bundle.mjs") };
  await build({ ...files, bundle: true, platform: "node", format: "esm", external: ["jaz-ts"] });
  expect(await run(process.execPath, ["bundle.mjs"], settings)).toBe("1\n");
});

test("publint and are-the-types-wrong find nothing", async () => {
  expect(await run("npx", ["--no-install", "publint", "run", "--strict", tarball])).toContain("All good");
  const types = ["--no-install", "attw", tarball, "--profile", "esm-only", "--format", "json"];
  await expect(run("npx", types, { maxBuffer: 2 ** 28 })).resolves.toContain('"packageName": "jaz-ts"');
});
