import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { installedWithoutPyodide } from "../support/python-package.js";

async function failureIn(root) {
  const script = `
    import { invoke } from "jaz-ts";
    import { pythonRepl } from "jaz-ts/repl";
    import { scripted } from "jaz-ts/testing";
    const model = scripted(["return 1"]);
    try {
      await invoke({}, { model, repl: pythonRepl() });
    } catch ({ name, message }) {
      console.log(JSON.stringify({ name, message, calls: model.requests.length }));
    }`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script], { cwd: root });
  return JSON.parse(stdout);
}

test("without Pyodide, the error gives the install command before any model call is paid for", async () => {
  expect(await failureIn(installedWithoutPyodide())).toEqual({
    name: "UsageError",
    message: expect.stringContaining("run: npm install pyodide@~314.0.8"),
    calls: 0,
  });
});

test("a Pyodide of another series is refused with the same command", async () => {
  const root = installedWithoutPyodide();
  mkdirSync(join(root, "node_modules/pyodide"));
  writeFileSync(join(root, "node_modules/pyodide/index.js"), 'exports.version = "0.27.0";');
  expect(await failureIn(root)).toMatchObject({
    name: "UsageError",
    message: expect.stringMatching(/0\.27\.0.*npm install pyodide@~314\.0\.8/),
  });
});
