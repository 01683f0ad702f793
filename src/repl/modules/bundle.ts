// Makes the script that `javascript/guest/modules.ts` loads. Each file stays a function of its own, with an id, so
// that two entry points of a package share the files that they have in common, and so its state.
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { basename, dirname, extname, join, resolve } from "node:path";
import type { Loader } from "esbuild";
import { cached } from "../../values/once.js";
import { importPeer } from "../../values/peers.js";
import { type BundleRequest, type Esbuild, findGraph, type ModuleGraph, OUTPUT_OPTIONS } from "./graph.js";
import { ESBUILD } from "./list.js";
import { ABSENT_GLOBALS, type FileLink } from "./script-format.js";

interface BuiltScript {
  readonly script: string;
  /** The files that it was made from. */
  readonly paths: readonly string[];
}

const LOADERS: Readonly<Record<string, Loader>> = {
  ".json": "json",
  ".txt": "text",
  ".jsx": "jsx",
  ".tsx": "tsx",
  ".ts": "ts",
  ".mts": "ts",
  ".cts": "ts",
};
const FILES_AT_ONCE = 16;

const DEFINES = {
  ...OUTPUT_OPTIONS.define,
  ...Object.fromEntries(ABSENT_GLOBALS.map((name) => [name, `$${name}`])),
};

export const digestOf = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 32);

/** esbuild's name for a file that a `browser` field has switched off. */
const isDisabled = (key: string) => key.startsWith("(disabled):");

/** What errors call a file, which must not tell where it is on the host. */
const nameOf = (key: string) => (key.includes("node_modules/") ? key.split("node_modules/").at(-1) : basename(key));

/** The files that the entry reaches by name. For a computed import, esbuild also lists all that it might mean. */
function reachableFiles({ entry, files }: ModuleGraph): string[] {
  const keys = new Set([entry]);
  for (const key of keys) for (const { path, external } of files[key]?.imports ?? []) if (!external) keys.add(path);
  return [...keys];
}

function packageTypeOf(folder: string, known: Map<string, Promise<unknown>>): Promise<unknown> {
  return cached(known, folder, () =>
    readFile(join(folder, "package.json"), "utf8")
      .then((text) => JSON.parse(text).type)
      .catch(() => (dirname(folder) === folder ? undefined : packageTypeOf(dirname(folder), known))),
  );
}

/** `keepNames`, because esbuild renames whatever shadows another name, which shows in errors and in printed values. */
const TRANSFORM_OPTIONS = {
  ...OUTPUT_OPTIONS,
  define: DEFINES,
  keepNames: true,
  minifyWhitespace: true,
  legalComments: "none",
} as const;

async function transformFile(esbuild: Esbuild, path: string): Promise<string> {
  const loader = LOADERS[extname(path)] ?? "js";
  const { code } = await esbuild.transform(await readFile(path), { ...TRANSFORM_OPTIONS, loader });
  return code.replace(/^#!.*/, "");
}

async function build(esbuild: Esbuild, request: BundleRequest): Promise<BuiltScript> {
  const graph = await findGraph(esbuild, request);
  const keys = reachableFiles(graph);
  // A key may end in a query, or in the attributes of its import.
  const pathOf = (key: string) => resolve(request.folder, key.replace(/\?[^/]*$| with \{[^/]*\}$/, ""));
  const packageTypes = new Map<string, Promise<unknown>>();
  const compiled = new Map<string, { id: string; code: string; followsNode: boolean }>();
  const queue = keys.values();
  const compileNext = async () => {
    for (const key of queue) {
      const path = pathOf(key);
      const code = isDisabled(key) ? "" : await transformFile(esbuild, path);
      const followsNode = /\.m[jt]s$/.test(path) || (await packageTypeOf(dirname(path), packageTypes)) === "module";
      compiled.set(key, { id: digestOf(`${path}\n${code}`), code, followsNode });
    }
  };
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, compileNext));

  function linksOf(key: string): [string, FileLink][] {
    return (graph.files[key]?.imports ?? []).flatMap(({ path, original = path, kind, external }) => {
      if (external) return isBuiltin(path) ? [[path, "node"] as [string, FileLink]] : [];
      const isImport = compiled.get(key)?.followsNode === true && kind !== "require-call";
      const link = { id: compiled.get(path)?.id as string, wraps: isImport && graph.files[path]?.format === "cjs" };
      return [[original, link] as [string, FileLink]];
    });
  }

  const files = keys.map((key) => {
    const { id, code } = compiled.get(key) ?? {};
    const facts = JSON.stringify({ id, name: nameOf(key), links: linksOf(key) });
    return `{ ...${facts}, run: function (module, exports, require) {\n${code}\n} }`;
  });
  // In sloppy code, a write to a read-only row would do nothing and throw nothing.
  const script = `"use strict"; return [${files.join(",\n")}];`;
  return { script, paths: keys.filter((key) => !isDisabled(key)).map(pathOf) };
}

/** The work is done in esbuild's own process. */
export async function buildScript(request: BundleRequest): Promise<BuiltScript> {
  const { default: esbuild } = await importPeer<{ default: Esbuild }>(ESBUILD);
  return build(esbuild, request).catch(async (error: Error) => {
    if (!/^The service (was stopped|is no longer running)/.test(error.message)) throw error;
    // Its process has died, as at a Ctrl-C, and is started again only after this.
    await esbuild.stop();
    return build(esbuild, request);
  });
}
