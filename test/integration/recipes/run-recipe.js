import { spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { onTestFinished } from "vitest";

/**
 * Starts a compiled recipe, from the installed project that is the working directory. `stdout` and `stderr` grow as it
 * prints, and `ended` resolves to both with its exit code.
 */
export function startRecipe(name, { args = [], ...options }) {
  const child = spawn(process.execPath, [resolve("dist", name), ...args], options);
  onTestFinished(() => void child.kill("SIGKILL"));
  const recipe = { child, stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (recipe[name] += text));
  recipe.ended = once(child, "close").then(([code]) => ({ code, stdout: recipe.stdout, stderr: recipe.stderr }));
  return recipe;
}

export const runRecipe = (name, options) => startRecipe(name, options).ended;
