import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";

/** A copy of the package with all its dependencies but Pyodide, which may be installed here. */
export function installedWithoutPyodide() {
  const root = mkdtempSync(join(tmpdir(), "jaz-python-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const name of ["dist", "package.json"]) cpSync(name, join(root, name), { recursive: true });
  mkdirSync(join(root, "node_modules"));
  for (const name of readdirSync("node_modules").filter((name) => name !== "pyodide" && !name.startsWith("."))) {
    symlinkSync(resolve("node_modules", name), join(root, "node_modules", name), "junction");
  }
  return root;
}
