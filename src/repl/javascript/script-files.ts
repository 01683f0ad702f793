import { readFileSync } from "node:fs";
import { loadBeside } from "../../values/bundling.js";
import { cached } from "../../values/once.js";

/** The build bundles each of these files of `scripts/` as the body of a function that returns its exports. */
export const SCRIPT_NAMES: readonly string[] = ["abort", "blob", "buffer", "temporal"];

export const scriptFile = (name: string): URL => new URL(`scripts/${name}.bundle.txt`, import.meta.url);

const texts = new Map<string, string>();

export function readScript(name: string): string {
  if (!SCRIPT_NAMES.includes(name)) throw new TypeError("There is no such script.");
  return cached(texts, name, () => loadBeside(() => readFileSync(scriptFile(name), "utf8")));
}
