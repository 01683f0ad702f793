import { readFileSync, statSync } from "node:fs";
import { SourceMap } from "node:module";
import { isAbsolute } from "node:path";
import { pathToFileURL } from "node:url";
import { isOutOfDescriptors } from "../lazy-import.js";
import { cached } from "../once.js";
import type { FunctionLocation, LoadedScript } from "./location.js";
import { type FileOutline, parseOutline } from "./outline.js";

/** A position in the original source file. */
export interface SourcePosition {
  readonly file: FileOutline;
  readonly offset: number;
  readonly script: LoadedScript;
}

interface LoadedSourceMap {
  readonly map: SourceMap;
  /** The outline of one of the map's sources. */
  fileFor(source: string): FileOutline | undefined;
}

const MAX_SOURCE_BYTES = 2 ** 20;
const MAX_MAP_BYTES = 16 * 2 ** 20;
const files = new Map<string, FileOutline | undefined>();
const mappings = new WeakMap<LoadedScript, LoadedSourceMap | undefined>();

const urlOf = (name: string, base?: URL) => (isAbsolute(name) ? pathToFileURL(name) : new URL(name, base));

/** Returns undefined if `work` throws, since a signature can do without a missing or malformed file. */
function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    // The result is cached, so a temporary failure must not become `undefined`.
    if (isOutOfDescriptors(error)) throw error;
    return undefined;
  }
}

function readText(url: URL, maxBytes: number): string | undefined {
  const found = statSync(url);
  return found.isFile() && found.size <= maxBytes ? new TextDecoder().decode(readFileSync(url)) : undefined;
}

function outlineOf(url: URL, text: string | undefined): FileOutline | undefined {
  return text === undefined || text.length > MAX_SOURCE_BYTES ? undefined : attempt(() => parseOutline(text, url));
}

/** The cached outline of a file on disk. The key includes the query, which loaders add to reload a module. */
function fileAt(url: URL): FileOutline | undefined {
  const read = () => attempt(() => readText(url, MAX_SOURCE_BYTES));
  return cached(files, url.href, () => outlineOf(url, read()));
}

function readMapping({ url, sourceMapURL }: LoadedScript): LoadedSourceMap | undefined {
  if (!sourceMapURL) return undefined;
  const inline = /^data:[^,]*;base64,/.exec(sourceMapURL)?.[0];
  const base = inline ? urlOf(url) : urlOf(sourceMapURL, urlOf(url));
  const json = inline ? Buffer.from(sourceMapURL.slice(inline.length), "base64") : readText(base, MAX_MAP_BYTES);
  if (!json || json.length > MAX_MAP_BYTES) return undefined;
  const payload = JSON.parse(json.toString());
  const root = payload.sourceRoot ? payload.sourceRoot.replace(/\/?$/, "/") : "";
  const embedded = new Map<string, FileOutline | undefined>();
  return {
    map: new SourceMap(payload),
    fileFor(source) {
      const at = attempt(() => urlOf(root + source, base)) ?? base;
      const text: unknown = payload.sourcesContent?.[payload.sources.indexOf(source)];
      return typeof text === "string" ? cached(embedded, source, () => outlineOf(at, text)) : fileAt(at);
    },
  };
}

function positionIn(file: FileOutline | undefined, { script, line, column }: FunctionLocation) {
  const start = file?.lineStarts[line];
  return file && start !== undefined ? { file, offset: start + column, script } : undefined;
}

/** A function's position in the original source if there is a source map, or else in the file that ran. */
export function sourcePositionOf({ script, line, column }: FunctionLocation): SourcePosition | undefined {
  const mapping = cached(mappings, script, () => attempt(() => readMapping(script)));
  const entry = mapping?.map.findEntry(line, column);
  const source = entry && "generatedLine" in entry && entry.generatedLine === line && entry.originalSource;
  const original =
    source && positionIn(mapping?.fileFor(source), { script, line: entry.originalLine, column: entry.originalColumn });
  return original || attempt(() => positionIn(fileAt(urlOf(script.url)), { script, line, column }));
}

/** The `.d.ts` file beside a JavaScript source, or beside the bundle that contains it. */
export function declarationFileFor({ file, script }: SourcePosition): FileOutline | undefined {
  const beside = (url: URL | undefined) => {
    const path = url?.pathname.replace(/\.([cm]?)js$/, ".d.$1ts");
    return url?.protocol === "file:" && path !== url.pathname
      ? fileAt(new URL(`file://${url.host}${path}`))
      : undefined;
  };
  if (!file.url?.pathname.endsWith("js")) return undefined;
  return beside(file.url) ?? beside(attempt(() => urlOf(script.url)));
}

/** The TypeScript file that a relative import resolves to. */
export function resolveImport({ url }: FileOutline, specifier: string): FileOutline | undefined {
  if (url?.protocol !== "file:" || !specifier.startsWith(".")) return undefined;
  const [, stem, flavour = ""] = /^(.*?)(?:\.([cm]?)[jt]sx?)?$/s.exec(specifier) ?? [];
  for (const ending of [`.${flavour}ts`, ".tsx", `.d.${flavour}ts`, "/index.ts", "/index.d.ts"]) {
    const file = fileAt(new URL(stem + ending, url));
    if (file) return file;
  }
  return undefined;
}
