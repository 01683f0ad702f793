// The files that Bun has loaded, and the code that it compiled each to.

import { createRequire } from "node:module";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { ignoreFailure } from "../lazy-import.js";
import { cached, once } from "../once.js";
import { attempt, outlineOf, readBuildFile, readSource } from "./files.js";
import type { LoadedScript } from "./location.js";
import type { FileOutline } from "./outline.js";

/** As much of Bun's API as is used. */
declare const Bun: {
  readonly main: string;
  resolveSync(specifier: string, folder: string): string;
  Transpiler: new (options: {
    loader: string;
    target: "bun";
    inline: boolean;
  }) => { transform(code: string): Promise<string>; scanImports(code: string): { path: string }[] };
};

export interface BunModule {
  readonly url: URL;
  readonly script: LoadedScript;
  readonly text: string;
  /** The code that runs. It is `text` itself for the output of `bun build --target bun`. */
  compiled(): Promise<string | undefined>;
  compiledOutline(): Promise<FileOutline | undefined>;
}

const CODE_FILE = /\.[cm]?([jt]sx?)$/;
const MAP_COMMENT = "//# sourceMappingURL=";
const PRECOMPILED = /^(#!.*\n)?\/\/ @bun\b/;
const transpilers = new Map<string, InstanceType<typeof Bun.Transpiler>>();
const importsByPath = new Map<string, string[]>();
const modules = new Map<string, BunModule | undefined>();

function transpilerFor(path: string) {
  const loader = CODE_FILE.exec(path)?.[1] ?? "js";
  return cached(transpilers, loader, () => new Bun.Transpiler({ loader, target: "bun", inline: true }));
}

function importsOf(path: string): string[] {
  const text = readSource(pathToFileURL(path))?.replace(/^#!.*/, "") ?? "";
  const imports = attempt(() => transpilerFor(path).scanImports(text)) ?? [];
  return imports.flatMap((found) => attempt(() => Bun.resolveSync(found.path, dirname(path))) ?? []);
}

/** `require.cache` lists ES modules too, except those that have yet to finish, as at a top-level `await`. */
export function loadedPaths(): string[] {
  const finished = new Set(Object.keys(createRequire(Bun.main).cache));
  const unfinished = new Set([Bun.main]);
  for (const path of unfinished) {
    if (finished.has(path) || !CODE_FILE.test(path)) continue;
    for (const imported of cached(importsByPath, path, () => importsOf(path))) unfinished.add(imported);
  }
  return [...new Set([...unfinished, ...finished])].filter((path) => CODE_FILE.test(path));
}

async function readModule(path: string): Promise<BunModule | undefined> {
  const url = pathToFileURL(path);
  const text = await readBuildFile(url);
  if (text === undefined) return undefined;
  const comment = text.lastIndexOf(`\n${MAP_COMMENT}`);
  const sourceMapURL = comment < 0 ? undefined : /^\S+/.exec(text.slice(comment + 1 + MAP_COMMENT.length))?.[0];
  const compiled = once(async () =>
    PRECOMPILED.test(text) ? text : transpilerFor(path).transform(text).catch(ignoreFailure),
  );
  const compiledOutline = once(async () => outlineOf(new URL("compiled.js", url), await compiled()));
  return { url, script: { url: url.href, sourceMapURL }, text, compiled, compiledOutline };
}

export async function moduleAt(path: string): Promise<BunModule | undefined> {
  if (!modules.has(path)) modules.set(path, await readModule(path));
  return modules.get(path);
}
