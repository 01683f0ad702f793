// Takes one sample, { ms, peakMb }, from a fresh process.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { descendantsPeakMb } from "./memory.mjs";

const TIME_LIMIT_MS = 120_000;
const MEMORY_INTERVAL_MS = 100;
/** Long enough for an engine to start, so that the signal finds the loop running. */
const SIGINT_AFTER_MS = 1000;

const start = ([file, ...args], env, cwd) =>
  promisify(execFile)(file, args, {
    env: { PATH: process.env.PATH, ...env },
    cwd,
    timeout: TIME_LIMIT_MS,
    killSignal: "SIGKILL",
  });

function failure({ signal, code, stderr }) {
  const reason = /^[\w.]*Error\b.{0,80}/m.exec(stderr)?.[0] ?? signal ?? `exit code ${code}`;
  const message = signal === "SIGKILL" ? `killed, or over ${TIME_LIMIT_MS / 1000} s` : `failed: ${reason}`;
  return Object.assign(new Error(message), { stderr });
}

export async function measure({ command, env }, workload, baseUrl) {
  const started = performance.now();
  const running = start([...command, workload, baseUrl], env);
  let childrenMb = 0;
  const sampleMemory = () => {
    childrenMb = Math.max(childrenMb, descendantsPeakMb(running.child.pid));
  };
  const sampler = setInterval(sampleMemory, MEMORY_INTERVAL_MS);
  // Until the result is printed. What a process does while it exits is not part of its start.
  let untilResultMs;
  running.child.stdout.on("data", () => {
    untilResultMs = performance.now() - started;
    sampleMemory();
  });
  try {
    const { ms = untilResultMs, peakMb } = JSON.parse((await running).stdout.trim().split("\n").at(-1));
    return { ms, peakMb: peakMb + childrenMb };
  } catch (error) {
    throw error instanceof SyntaxError ? error : failure(error);
  } finally {
    clearInterval(sampler);
  }
}

/** The time from a SIGINT until the `jaz` command, whose agent is in a busy loop, has exited. */
export async function measureSigint({ cli }, { origin, server }) {
  // An empty home and working folder, so that the user's own settings do not apply.
  const home = mkdtempSync(join(tmpdir(), "jaz-bench-"));
  const args = ["-c", "Loop", "--model", "openai/bench", "--base-url", `${origin}/busy/v1`];
  const running = start([process.execPath, ...cli, ...args], { HOME: home }, home);
  const ended = running.catch((error) => error);
  await Promise.race([ended, once(server, "request").then(() => sleep(SIGINT_AFTER_MS))]);
  const signalled = performance.now();
  running.child.kill("SIGINT");
  const ending = await ended;
  const ms = performance.now() - signalled;
  rmSync(home, { recursive: true });
  if (!ending.stderr.includes("The run was interrupted")) throw failure(ending);
  return { ms };
}
