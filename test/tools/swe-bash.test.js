import { spawn } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { CancelledError, UsageError } from "jaz-ts";
import { swe } from "jaz-ts/tools";
import { expect, onTestFinished, test, vi } from "vitest";
import { failureOf } from "../core/support.js";
import { resultOf } from "../support/agent.js";
import { isRunning, scratch } from "./support.js";

const run = (command, options) => swe({ cwd: scratch(), ...options }).bash({ command });
const STUBBORN = "trap '' TERM; sleep 300 & echo $! > new; mv new pid; echo started; wait";

async function pidIn(cwd) {
  await expect.poll(() => readFileSync(join(cwd, "pid"), "utf8")).toMatch(/\d/);
  return readFileSync(join(cwd, "pid"), "utf8");
}

const expectToEnd = (pid) => expect.poll(() => isRunning(pid)).toBe(false);

test("a failing command gives its streams and its code, and starts in cwd with no input", async () => {
  const cwd = scratch();
  const code = "return bash({ command: 'pwd; cat; echo \"é $0 $#\" >&2; wait; exit 3' })";
  const result = await resultOf(code, { ...swe({ cwd }) });
  expect(result).toEqual({ exitCode: 3, stdout: `${cwd}\n`, stderr: "é bash 0\n", timedOut: false });
});

test("the time limit ends the whole group, even one that ignores SIGTERM, and keeps the output so far", async () => {
  const cwd = scratch();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const running = swe({ cwd, timeoutMs: 600_000 }).bash({ command: `echo early; ${STUBBORN}` });
  const pid = await pidIn(cwd);
  vi.advanceTimersByTime(602_000);
  vi.useRealTimers();
  expect(await running).toMatchObject({ timedOut: true, exitCode: 137, stdout: expect.stringContaining("early") });
  await expectToEnd(pid);
});

test("a background job neither holds the call up nor outlives it", async () => {
  const { stdout, timedOut } = await run("sleep 300 & echo $!");
  expect(timedOut).toBe(false);
  await expectToEnd(stdout);
});

test("a process that leaves the group with the pipes open does not hold the call up", async () => {
  const { stdout } = await run("set -m; sleep 300 & echo $!");
  expect(isRunning(stdout)).toBe(true);
  process.kill(Number(stdout));
});

test("cancelling the run ends the command", async () => {
  const [cwd, controller] = [scratch(), new AbortController()];
  const inputs = { ...swe({ cwd }), command: "sleep 300 & echo $! > pid; wait" };
  const failure = failureOf(resultOf("return bash({ command })", inputs, { signal: controller.signal }));
  const pid = await pidIn(cwd);
  controller.abort();
  expect(await failure).toBeInstanceOf(CancelledError);
  await expectToEnd(pid);
});

test("a command does not outlive a host that is killed", async () => {
  const cwd = scratch();
  const script = `import { swe } from "jaz-ts/tools"; await swe({ cwd: process.argv[1] }).bash({ command: process.argv[2] })`;
  const host = spawn(process.execPath, ["--input-type=module", "-e", script, cwd, STUBBORN], { stdio: "ignore" });
  onTestFinished(() => host.kill("SIGKILL"));
  const pid = await pidIn(cwd);
  host.kill("SIGKILL");
  await expectToEnd(pid);
});

test("a flood keeps its head and its tail, and says how much was cut", async () => {
  const { stdout } = await run("printf HEAD; head -c 20000000 /dev/zero | tr '\\0' x; printf TAIL", {
    maxOutputChars: 12,
  });
  expect(stdout).toBe("HEADxx\n[19,999,996 characters cut]\nxxTAIL");
  expect((await run("printf 'a😀😀😀😀b'", { maxOutputChars: 4 })).stdout).toBe("a\n[8 characters cut]\nb");
  expect((await run("printf abcd", { maxOutputChars: 4 })).stdout).toBe("abcd");
});

test("commands do not inherit what is named like a secret, unless env says so", async () => {
  vi.stubEnv("OPENAI_API_KEY", "sk-1").stubEnv("GITHUB_TOKEN", "gh-1").stubEnv("TOKENIZER", "kept");
  onTestFinished(() => vi.unstubAllEnvs());
  const command = 'echo "$OPENAI_API_KEY,$GITHUB_TOKEN,$TOKENIZER"';
  expect((await run(command)).stdout).toBe(",,kept\n");
  expect((await run(command, { env: process.env })).stdout).toBe("sk-1,gh-1,kept\n");
});

test("a command that cannot be started says why", async () => {
  await expect(run("echo \0")).rejects.toThrow(/NUL/);
  await expect(run(`# ${"x".repeat(200_000)}`)).rejects.toThrow(/write it to a file/);
  const cwd = scratch();
  const { bash } = swe({ cwd });
  rmSync(cwd, { recursive: true });
  await expect(bash({ command: "true" })).rejects.toThrow(/working folder still exists/);
});

test("swe refuses options that it cannot use", () => {
  const cwd = scratch({ file: "" });
  const bad = [undefined, {}, { cwd: join(cwd, "absent") }, { cwd: join(cwd, "file") }, { cwd, timeout: 1 }];
  for (const options of [...bad, { cwd, timeoutMs: Infinity }]) expect(() => swe(options)).toThrow(UsageError);
});

test("by default, 30,000 characters of a stream are kept", async () => {
  expect((await run("printf '%30100s' x")).stdout).toContain("[100 characters cut]");
});
