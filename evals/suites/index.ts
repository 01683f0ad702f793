import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { UsageError } from "jaz-ts";
import { sourceHash } from "../hashes.js";
import { pythonSuite } from "../python/python-suite.js";
import type { Suite } from "../suite.js";

export const SUITES: Readonly<Record<string, string>> = {
  "bfcl-multi-turn": "bfcl_multi_turn.py",
  "bfcl-memory": "bfcl_memory.py",
  scienceworld: "science_world.py",
  wikitablequestions: "wikitablequestions.ts",
};

/** A suite by its name or path, and a hash of its code, which holds its checker. */
export async function loadSuite(name: string, python: string): Promise<{ suite: Suite; source: string }> {
  const path = Object.hasOwn(SUITES, name) ? fileURLToPath(new URL(`${SUITES[name]}`, import.meta.url)) : resolve(name);
  if (!/\.(py|m?[jt]s)$/.test(path) || !existsSync(path)) {
    throw new UsageError(`${name} is no suite. Give ${Object.keys(SUITES).join(", ")}, or a .ts, .js or .py file.`);
  }
  if (path.endsWith(".py")) return pythonSuite(path, python);
  const url = pathToFileURL(path);
  const { default: exported } = await import(url.href).catch((cause) => {
    throw new UsageError(`${name} cannot be loaded: ${cause.message}`, { cause });
  });
  // Outside an ES module package, a .ts file is compiled to CommonJS.
  const suite = exported?.__esModule ? exported.default : exported;
  if (typeof suite?.tasks !== "function" || typeof suite.start !== "function") {
    throw new UsageError(`The default export of ${name} must have the functions tasks and start.`);
  }
  return { suite, source: await sourceHash(url) };
}
