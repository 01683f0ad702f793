import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

export const hashOf = (value: unknown): string => createHash("sha256").update(JSON.stringify(value)).digest("hex");

const sourceHashes = new Map<string, Promise<string>>();

/** Covers the code of a module and of the local files that it imports, but not their comments or layout. */
export function sourceHash(url: string | URL): Promise<string> {
  const path = fileURLToPath(url);
  const hash =
    sourceHashes.get(path) ??
    build({
      entryPoints: [path],
      bundle: true,
      packages: "external",
      external: ["jaz-ts"],
      platform: "node",
      format: "esm",
      minifyWhitespace: true,
      write: false,
      logLevel: "silent",
    }).then(({ outputFiles }) => hashOf(outputFiles.map(({ text }) => text)));
  sourceHashes.set(path, hash);
  return hash;
}

let built: string | undefined;

/** Covers the build of jaz-ts. */
export function packageHash(): string {
  const folder = dirname(fileURLToPath(new URL("../dist/index.js", import.meta.url)));
  built ??= hashOf(
    readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((name) => /\.(js|py)$/.test(name))
      .sort()
      .map((name) => readFileSync(join(folder, name), "utf8")),
  );
  return built;
}
