import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Starts `npm run eval` with these flags. */
export function startEval(...flags) {
  const child = spawn(process.execPath, ["--import", "tsx", join("evals", "main.ts"), ...flags]);
  onTestFinished(() => child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of Object.keys(output)) child[name].on("data", (text) => (output[name] += text));
  return { child, ended: once(child, "close").then(([code]) => ({ code, ...output })) };
}
