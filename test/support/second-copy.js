import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll } from "vitest";

const { exports } = JSON.parse(readFileSync("package.json", "utf8"));
export const ENTRY_POINTS = Object.keys(exports).filter((name) => name !== "./package.json");

/**
 * Installs the built package a second time, where it finds the same dependencies. Gives a function that imports one of
 * its entry points. `edits` has a `[from, to]` for each file in which this version differs.
 */
export function secondCopy(edits = {}) {
  mkdirSync("node_modules/.cache", { recursive: true });
  const folder = mkdtempSync(resolve("node_modules/.cache/jaz-copy-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  cpSync("dist", join(folder, "dist"), { recursive: true, filter: (path) => !/\.d\.ts$|[\\/]cli$/.test(path) });
  cpSync("package.json", join(folder, "package.json"));
  for (const [file, [from, to]] of Object.entries(edits)) {
    const path = join(folder, "dist", file);
    const text = readFileSync(path, "utf8");
    if (!text.includes(from)) throw new Error(`${file} does not hold ${from}`);
    writeFileSync(path, text.replace(from, to));
  }
  return (entryPoint = ".") => import(pathToFileURL(join(folder, exports[entryPoint])).href);
}
