import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect } from "vitest";
import { modelServer } from "../support/model-server.js";
import { pack } from "../support/pack.js";
import { local } from "../tools/signatures-support.js";
import { scratch } from "../tools/support.js";

/** The folder in which `.ci/run` installs Next.js, Bun and Deno. */
export const TOOLS = process.env.BUILD_TOOLS;
if (!TOOLS) throw new Error("Set BUILD_TOOLS to a folder that has the packages which .ci/run installs there.");

export const program = (name) => join(TOOLS, "node_modules/.bin", name);
export const LOST = "[JAZ_SIGNATURE_LOST]";
export const BUNDLED = /^UsageError: jaz-ts was bundled.*serverExternalPackages: \["jaz-ts"\].*--external:jaz-ts/;

/** None of the tools may report home or look for updates. */
export const ENV = {
  PATH: process.env.PATH,
  TEST_PYTHON: process.env.TEST_PYTHON,
  HOME: TOOLS,
  NO_COLOR: "1",
  NEXT_TELEMETRY_DISABLED: "1",
  DO_NOT_TRACK: "1",
  DENO_NO_UPDATE_CHECK: "1",
};

export function writeFiles(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
}

/** A project that has installed the packed package, and has the checks in `lib`. It lasts for one test file. */
export function installedProject() {
  const project = {
    run: ([file, ...args], env) => promisify(execFile)(file, args, { cwd: project.folder, env: { ...ENV, ...env } }),
    /** What a command prints for one of the checks in `checks.ts`. */
    async check(command, request, env) {
      const { stdout, stderr } = await project.run([...command, request], env);
      return { result: JSON.parse(stdout), stderr };
    },
  };
  beforeAll(async () => {
    // Below the tools, so that Next.js is found.
    const folder = mkdtempSync(join(TOOLS, "project-"));
    project.folder = folder;
    writeFiles(folder, { "package.json": '{ "type": "module" }' });
    const tarball = await pack(join(folder, ".packed"));
    await promisify(execFile)("npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", tarball], {
      cwd: folder,
    });
    cpSync(local("../integration/fixtures/deployed"), join(folder, "lib"), { recursive: true });
    for (const path of ["shop/shop.ts", "shop/index.ts", "shop/money.ts", "nameless.ts"]) {
      // Next.js does not take `./money.js` for `./money.ts`.
      const text = readFileSync(local(`fixtures/${path}`), "utf8").replaceAll('.js"', '"');
      writeFiles(folder, { [`lib/${path.replace("shop/", "")}`]: text });
    }
    const tsx = [process.execPath, local("../../node_modules/tsx/dist/cli.mjs"), "lib/main.ts"];
    project.inDevelopment = async (request) => (await project.check(tsx, request)).result;
    project.prompt = await project.inDevelopment("prompt");
    expect(project.prompt).toContain(
      "async unpaid(customer: string, limit?: number): Promise<Invoice[]>\n  The unpaid",
    );
    expect(project.prompt).toContain("interface Money {");
  });
  afterAll(() => rmSync(project.folder, { recursive: true }));
  return project;
}

export function expectThreads(result) {
  expect(result).toEqual({ timersFire: true, stopped: expect.stringContaining("TimeLimitError"), afterwards: "6f6e" });
}

/** The environment for the `chat` check. The second reply needs the variable that the first one made. */
export async function chatEnvironment() {
  const { baseUrl } = await modelServer(["const kept = 21; return kept", "return kept * 2"]);
  const folder = scratch({});
  const model = { JAZ_MODEL: "openai/test", JAZ_BASE_URL: baseUrl };
  return { ...model, JAZ_CONFIG_DIR: join(folder, "config"), CHATS: join(folder, "chats") };
}
