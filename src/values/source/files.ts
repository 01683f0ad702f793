import { readFileSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { ignoreFailure } from "../lazy-import.js";
import { cached } from "../once.js";
import { type FileOutline, parseOutline } from "./outline.js";

/** How the imports of a source that was taken from a source map are found. */
interface EmbeddedImports {
  /** Another source of the same map. */
  outlineAt(url: URL): FileOutline | undefined;
  /** Whether the original files are there too, so that an import which is not found was not lost by a build. */
  readonly isOnDisk: boolean;
}

const MAX_SOURCE_BYTES = 2 ** 20;
const MAX_BUILD_BYTES = 256 * 2 ** 20;
const files = new Map<string, FileOutline | undefined>();
export const embeddedImports = new WeakMap<FileOutline, EmbeddedImports>();

export const urlOf = (name: string, base?: URL): URL => (isAbsolute(name) ? pathToFileURL(name) : new URL(name, base));

/** A file's name for a message. */
export const nameOfFile = (url: URL): string => attempt(() => fileURLToPath(url)) ?? url.href;

/** Returns undefined if `work` throws. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    return ignoreFailure(error);
  }
}

function sizeOf(url: URL): number | undefined {
  const found = attempt(() => statSync(url));
  return found?.isFile() ? found.size : undefined;
}

export const modifiedAt = (url: URL): number | undefined => attempt(() => statSync(url).mtimeMs);

export function readSource(url: URL): string | undefined {
  const fits = (sizeOf(url) ?? Infinity) <= MAX_SOURCE_BYTES;
  return fits ? attempt(() => new TextDecoder().decode(readFileSync(url))) : undefined;
}

/** Reads a bundle or a source map, a large one without blocking. */
export async function readBuildFile(url: URL): Promise<string | undefined> {
  const size = sizeOf(url) ?? Infinity;
  if (size <= MAX_SOURCE_BYTES) return readSource(url);
  return size <= MAX_BUILD_BYTES ? readFile(url, "utf8").catch(ignoreFailure) : undefined;
}

export function outlineOf(url: URL, text: string | undefined): FileOutline | undefined {
  return text === undefined || text.length > MAX_SOURCE_BYTES ? undefined : attempt(() => parseOutline(text, url));
}

/** The cached outline of a file on disk. The key includes the query, which loaders add to reload a module. */
export const fileAt = (url: URL): FileOutline | undefined =>
  cached(files, url.href, () => outlineOf(url, readSource(url)));

/** The `.d.ts` file beside a JavaScript source, or beside the bundle that contains it. */
export function declarationFileFor(file: FileOutline, script: URL): FileOutline | undefined {
  const beside = (url: URL | undefined) => {
    const path = url?.pathname.replace(/\.([cm]?)js$/, ".d.$1ts");
    return url?.protocol === "file:" && path !== url.pathname
      ? fileAt(new URL(`file://${url.host}${path}`))
      : undefined;
  };
  if (!file.url?.pathname.endsWith("js")) return undefined;
  return beside(file.url) ?? beside(script);
}

/** The TypeScript file that a relative import resolves to. */
export function resolveImport(file: FileOutline, specifier: string): FileOutline | undefined {
  if (!file.url || !specifier.startsWith(".")) return undefined;
  const [, stem, flavour = ""] = /^(.*?)(?:\.([cm]?)[jt]sx?)?$/s.exec(specifier) ?? [];
  const embedded = embeddedImports.get(file);
  for (const ending of [`.${flavour}ts`, ".tsx", `.d.${flavour}ts`, "/index.ts", "/index.d.ts"]) {
    const url = attempt(() => new URL(stem + ending, file.url));
    const found = url && (embedded?.outlineAt(url) ?? fileAt(url));
    if (found) return found;
  }
  return undefined;
}
