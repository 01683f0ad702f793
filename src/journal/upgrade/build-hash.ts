import { readdirSync, readFileSync } from "node:fs";
import { shortHash } from "./wording.js";

/** The folders whose code affects the preview of a variable or a type. */
const FOLDERS = ["values", "values/schema", "values/source", "protocol", "core"];

let known: { hash: string | undefined } | undefined;

/**
 * A hash of the code that writes previews. While it is unchanged, any change in a preview is the caller's. A version
 * number would not do, since builds from git share one. Undefined in a bundle.
 */
export function previewBuildHash(): string | undefined {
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
