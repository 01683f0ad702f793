import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { basename, join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { scratch } from "../tools/support.js";
import {
  BUNDLED,
  chatEnvironment,
  ENV,
  expectThreads,
  installedProject,
  LOST,
  TOOLS,
  writeFiles,
} from "./builds-support.js";

const project = installedProject();
const NEXT = join(TOOLS, "node_modules/next/dist/bin/next");
const EXTERNAL = { serverExternalPackages: ["jaz-ts"], output: "standalone" };
const ROUTE = `import { check } from "../lib/checks";
export const POST = async (request: Request) => new Response(await check(await request.text()));`;

async function build(settings, ...flags) {
  const config = { ...settings, outputFileTracingRoot: TOOLS, typescript: { ignoreBuildErrors: true } };
  rmSync(join(project.folder, ".next"), { recursive: true, force: true });
  writeFiles(project.folder, { "next.config.js": `export default ${JSON.stringify(config)}`, "app/route.ts": ROUTE });
  await project.run([process.execPath, NEXT, "build", ...flags]);
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return String(port);
}

/** Runs a server until the test ends. */
async function serve(args, cwd, env) {
  const PORT = await freePort();
  const child = spawn(process.execPath, args, { cwd, env: { ...ENV, ...env, PORT, HOSTNAME: "127.0.0.1" } });
  const exited = once(child, "exit");
  onTestFinished(() => child.kill("SIGKILL") && exited);
  const server = { output: "" };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (server.output += text));
  await expect.poll(() => server.output, { timeout: 120_000 }).toContain("Ready");
  server.check = async (body) => (await fetch(`http://127.0.0.1:${PORT}`, { method: "POST", body })).json();
  return server;
}

const nextStart = (env) => serve([NEXT, "start", "--hostname", "127.0.0.1"], project.folder, env);

/** The standalone output is moved away from the project, so that a file which it lacks is not found there. */
function standalone({ withMaps = false, env } = {}) {
  const root = scratch({});
  cpSync(join(project.folder, ".next/standalone"), root, { recursive: true, verbatimSymlinks: true });
  const folder = join(root, basename(project.folder));
  if (withMaps) cpSync(join(project.folder, ".next/server"), join(folder, ".next/server"), { recursive: true });
  return serve(["server.js"], folder, env);
}

async function expectAllToWork(server) {
  expect(await server.check("prompt")).toBe(project.prompt);
  expect(await server.check("bound")).toBe(await project.inDevelopment("bound"));
  expectThreads(await server.check("threads"));
  expect([await server.check("chat=Keep"), await server.check("chat=Double")]).toEqual([21, 42]);
  expect(await server.check("listing")).toEqual(["number", "number"]);
  expect(await server.check("engines")).toEqual({ v8: 42, native: 42, python: 42 });
  expect(await server.check("listeners")).toContain("in an async listener");
  expect(server.output).not.toContain("Warning");
}

const WITH_TYPES = { outputFileTracingIncludes: { "/*": ["./lib/**/*.ts"] } };

describe("built by Turbopack", () => {
  beforeAll(() => build({ ...EXTERNAL, ...WITH_TYPES }));

  test("next start shows the prompt of development, and runs agents off its thread", async () => {
    await expectAllToWork(await nextStart(await chatEnvironment()));
  });

  test("so does the standalone server, once the maps are copied", async () => {
    await expectAllToWork(await standalone({ withMaps: true, env: await chatEnvironment() }));
  });

  test("without them it warns once, and gives the command that copies them", async () => {
    const server = await standalone();
    for (const _ of [1, 2]) expect(await server.check("prompt")).not.toContain("The unpaid invoices");
    await expect.poll(() => server.output).toMatch(/of unpaid .*\.js\.map is missing.*\n.*cp -r \.next\/server /);
    expect(server.output.split(LOST)).toHaveLength(2);
  });
});

describe("built by webpack with server source maps", () => {
  beforeAll(() => build({ ...EXTERNAL, ...WITH_TYPES, experimental: { serverSourceMaps: true } }, "--webpack"));

  test("next start shows the prompt of development", async () => {
    expect(await (await nextStart()).check("prompt")).toBe(project.prompt);
  });

  test("the standalone server has every file that an agent needs", async () => {
    await expectAllToWork(await standalone({ env: await chatEnvironment() }));
  });
});

describe("without any setting", () => {
  test("Turbopack gives a server that works, and warns once that agents block it", async () => {
    await build({});
    const server = await nextStart(await chatEnvironment());
    expect([await server.check("chat=Keep"), await server.check("chat=Double")]).toEqual([21, 42]);
    await expect.poll(() => server.output).toMatch(/JAZ_BUNDLED.*blocks your thread.*\n.*serverExternalPackages/);
    expect(server.output.split("JAZ_BUNDLED")).toHaveLength(2);
  });

  test("webpack leaves out the engine, so an invoke names that setting, and the warning names serverSourceMaps", async () => {
    await build({}, "--webpack");
    const server = await nextStart();
    expect(await server.check("prompt")).toMatch(BUNDLED);
    await expect.poll(() => server.output).toMatch(/of unpaid .*was minified.*\n.*experimental\.serverSourceMaps/);
  });
});
