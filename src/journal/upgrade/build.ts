import { readdirSync, readFileSync } from "node:fs";
import { shortHash } from "./wording.js";

/** Whose code has a part in how a variable or a type is shown. */
const FOLDERS = ["values", "values/schema", "values/source", "protocol", "core"];

let known: { hash: string | undefined } | undefined;

/**
 * A hash of the code that writes previews. While that is the same, a preview that differs shows a change of the
 * caller's, however small. A version number would not do, since builds from git share one. Undefined in a bundle.
 */
export function previewBuild(): string | undefined {
  known ??= { hash: hashOfCode() };
  return known.hash;
}

function hashOfCode(): string | undefined {
  try {
    const texts = FOLDERS.map((name) => new URL(`../../${name}/`, import.meta.url)).flatMap((folder) =>
      readdirSync(folder)
        .filter((file) => file.endsWith(".js"))
        .sort()
        .map((file) => readFileSync(new URL(file, folder), "utf8")),
    );
    return shortHash(texts.join("\n"));
  } catch {
    return undefined;
  }
}
