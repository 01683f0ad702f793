// Finds the source map of a script, and the original files that it names.
import * as modules from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { cached } from "../once.js";
import { STARTED_AT } from "../real-time.js";
import { RUNTIME } from "../runtime.js";
import { attempt, embeddedImports, fileAt, modifiedAt, outlineOf, readBuildFile, readSource, urlOf } from "./files.js";
import type { SourceMapJson } from "./mappings.js";
import type { FileOutline } from "./outline.js";

export interface LoadedSourceMap {
  /** The map's own URL, or the script's if the map is inside it. */
  readonly url: URL;
  /** Undefined if it could not be read. */
  readonly json: SourceMapJson | undefined;
  /** Whether it is a file of its own, which may be left over from another build. */
  readonly isLinked: boolean;
  /** One of the sources of this map, or of a section of it. */
  source(map: SourceMapJson, index: number): OriginalSource;
}

interface OriginalSource {
  readonly url: URL;
  /** Undefined if its text is not to be had, or does not parse. */
  readonly file: FileOutline | undefined;
  readonly isMissing: boolean;
  readonly isEmbedded: boolean;
  /** Whether this is the text that was compiled: it is in the map, or is a file that is older than the map. */
  readonly isCurrent: boolean;
}

/** The scheme and project name that webpack and Turbopack put before a path relative to the project. */
const PROJECT_PREFIX = /^(webpack:\/\/[^/]*|turbopack:\/\/\/\[project\])\//;

/** Undefined if the script names no map. */
export async function readSourceMap(script: URL, named: string | undefined): Promise<LoadedSourceMap | undefined> {
  if (!named) return RUNTIME === "deno" && /\.([cm]?ts|[jt]sx)$/.test(script.pathname) ? denoMap(script) : undefined;
  const inline = /^data:[^,]*;base64,/.exec(named)?.[0];
  const url = inline ? script : attempt(() => urlOf(named, script));
  if (!url) return undefined;
  const text = inline ? Buffer.from(named.slice(inline.length), "base64").toString() : await readBuildFile(url);
  const json = attempt<SourceMapJson>(() => JSON.parse(text ?? "")) || undefined;
  return withSources(url, json, !inline, inline ? undefined : modifiedAt(url));
}

/** Deno takes the map out of the TypeScript that it compiles. It garbles the text in it, so the file is read instead. */
function denoMap(script: URL): LoadedSourceMap {
  const payload = attempt(() => modules.findSourceMap(fileURLToPath(script))?.payload);
  const json = payload && { mappings: payload.mappings, sources: [script.href] };
  return withSources(script, json, false, STARTED_AT);
}

const sectionsOf = (map: SourceMapJson): SourceMapJson[] =>
  map.sections?.flatMap(({ map }) => sectionsOf(map)) ?? [map];

function withSources(url: URL, json: SourceMapJson | undefined, isLinked: boolean, builtAt = 0): LoadedSourceMap {
  const originals = new Map<string, OriginalSource>();
  let texts: Map<string, string> | undefined;

  function sourceUrl({ sourceRoot, sources }: SourceMapJson, index: number): URL {
    const name = (sourceRoot ? sourceRoot.replace(/\/?$/, "/") : "") + sources?.[index];
    const inProject = name.replace(PROJECT_PREFIX, "");
    // A server usually runs in its project's folder. Only the files that the map lacks are read from there.
    return attempt(() => (inProject === name ? urlOf(name, url) : pathToFileURL(inProject))) ?? url;
  }

  function embeddedTexts(): Map<string, string> {
    const entries = sectionsOf(json ?? {}).flatMap((map) =>
      (map.sourcesContent ?? []).flatMap((text, index) => (text ? [[sourceUrl(map, index).href, text] as const] : [])),
    );
    return new Map(entries);
  }

  function outlineAt(at: URL): FileOutline | undefined {
    texts ??= embeddedTexts();
    const text = texts.get(at.href);
    return text === undefined ? undefined : embedded(at, text).file;
  }

  function embedded(at: URL, text: string): OriginalSource {
    // Two sources can have one name, as a file and a loader's wrapper of it do.
    return cached(originals, `${text.length} ${at.href}`, () => {
      const file = outlineOf(at, text);
      if (file) embeddedImports.set(file, { outlineAt, isOnDisk: readSource(at) !== undefined });
      return { url: at, file, isMissing: false, isEmbedded: true, isCurrent: true };
    });
  }

  function source(map: SourceMapJson, index: number): OriginalSource {
    const [at, text] = [sourceUrl(map, index), map.sourcesContent?.[index]];
    if (typeof text === "string") return embedded(at, text);
    const editedAt = modifiedAt(at);
    const isCurrent = editedAt !== undefined && editedAt <= builtAt;
    return { url: at, file: fileAt(at), isMissing: editedAt === undefined, isEmbedded: false, isCurrent };
  }

  return { url, json, isLinked, source };
}
