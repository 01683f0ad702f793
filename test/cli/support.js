import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished, vi } from "vitest";
import { modelServer } from "../support/model-server.js";

export const JAZ = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** A folder with these files, removed when the test ends. */
export function folder(files = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "jaz-cli-")));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  return dir;
}

/** An environment without the developer's keys or servers, so that the command reaches only what a test starts. */
export const environment = (cwd, env) => ({
  PATH: process.env.PATH,
  HOME: cwd,
  JAZ_CONFIG_DIR: join(cwd, "config"),
  ...env,
});

/** Starts the real command. The promise has the process as `child`. */
export function jaz(args, { cwd = folder(), env, stdin = "", stdout = "pipe", main = JAZ } = {}) {
  const options = { cwd, env: environment(cwd, env), stdio: ["pipe", stdout, "pipe"] };
  const child = spawn(process.execPath, [main, ...args], options);
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"])
    child[name]?.setEncoding("utf8").on("data", (text) => (output[name] += text));
  child.stdin.on("error", () => {}).end(stdin);
  const ended = new Promise((resolve) => child.on("close", (code) => resolve({ code, ...output })));
  return Object.assign(ended, { child });
}

export const served = (server) => ({ JAZ_MODEL: "openai/test", JAZ_BASE_URL: server.baseUrl });

/** Runs the command against a loopback server with scripted replies. `prompts` has each request's text. */
export async function run(replies, args, { env, ...options } = {}) {
  const server = await modelServer(replies);
  const ended = await jaz(args, { ...options, env: { ...served(server), ...env } });
  return { ...ended, requests: server.requests, prompts: promptsOf(server) };
}

export const promptsOf = ({ requests }) =>
  requests.map(({ body }) => body.messages.map(({ content }) => content).join("\n"));

/** Runs the command in this process, which is much quicker. Use it only for arguments that the command refuses. */
export async function refusal(args, { cwd = folder(), env } = {}) {
  const { runCommand } = await import("../../dist/cli/commands.js");
  const { errorSentence, exitCodeOf } = await import("../../dist/cli/report.js");
  const before = process.cwd();
  for (const [name, value] of Object.entries(environment(cwd, env))) vi.stubEnv(name, value);
  process.chdir(cwd);
  try {
    return { code: await runCommand(["node", "jaz", ...args]) };
  } catch (error) {
    return { code: exitCodeOf(error), sentence: errorSentence(error) };
  } finally {
    process.chdir(before);
    vi.unstubAllEnvs();
  }
}
