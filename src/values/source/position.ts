// Leads from a place in a loaded script to the place in its original source, or says why it cannot.
import { type LoadCache, once, oncePerKey } from "../once.js";
import { STARTED_AT } from "../real-time.js";
import type { SourceLoss } from "../source-loss.js";
import { lossInBuild, readBuildOutput } from "./build-output.js";
import { attempt, fileAt, modifiedAt, nameOfFile, readBuildFile, urlOf } from "./files.js";
import type { FunctionLocation, LoadedScript } from "./location.js";
import { type LineColumn, originalPosition } from "./mappings.js";
import { type FileOutline, isLibraryPath, lineStartsOf } from "./outline.js";
import type { MapProbe } from "./probes.js";
import { type LoadedSourceMap, readSourceMap } from "./source-map.js";

/** A position in the original source file. */
export interface SourcePosition {
  readonly file: FileOutline;
  readonly offset: number;
  readonly script: URL;
  /** Absent if `file` is the script itself. */
  readonly mapping?: {
    /** Whether the segment is the function's own, and not just the nearest. */
    readonly isOwn: boolean;
    /** As in `OriginalSource`. */
    readonly isEmbedded: boolean;
    readonly isCurrent: boolean;
    /** Whether the map is a file of its own, which may be left over from another build. */
    readonly isLinked: boolean;
  };
}

interface PositionSearch {
  readonly position?: SourcePosition | undefined;
  /** What was lost for certain. */
  readonly loss?: SourceLoss | undefined;
  /** What was lost if the function turns out not to be at `position`. */
  readonly mismatch?: SourceLoss | undefined;
}

const scripts: LoadCache<LoadedScript, Awaited<ReturnType<typeof readScript>>> = new WeakMap();

async function readScript({ url: name, sourceMapURL }: LoadedScript) {
  const url = attempt(() => urlOf(name));
  if (!url) return undefined;
  const map = await readSourceMap(url, sourceMapURL);
  // A build that ran after this process began may have replaced the script that it loaded.
  const isRecent = map?.isLinked && (modifiedAt(map.url) ?? 0) > STARTED_AT;
  const text = isRecent ? await readBuildFile(url) : undefined;
  const rebuilt = text === undefined ? undefined : { text, lineStarts: lineStartsOf(text) };
  return { url, map, rebuilt, buildOutput: once(() => readBuildOutput(url)) };
}

/** Only the user's own files are worth a warning. */
const lossIn = (url: URL, cause: SourceLoss["cause"]): SourceLoss | undefined =>
  isLibraryPath(url.pathname) ? undefined : { cause, file: nameOfFile(url) };

function positionIn(file: FileOutline | undefined, script: URL, line: number, column: number) {
  const start = file?.lineStarts[line];
  return file && start !== undefined ? { file, offset: start + column, script } : undefined;
}

async function mappedPosition(
  map: LoadedSourceMap,
  script: URL,
  place: LineColumn,
  { lines = 0, columns, reach }: MapProbe,
): Promise<PositionSearch> {
  if (!map.json) return { loss: lossIn(map.url, "missingMap") };
  const original = await originalPosition(map.json, { line: place.line + lines, column: place.column + columns });
  if (!original || original.distance > (reach ?? Infinity)) return {};
  const { url, file, isMissing, isEmbedded, isCurrent } = map.source(original.map, original.sourceIndex);
  if (!file) return { loss: lossIn(url, isMissing ? "missingSource" : "unparsed") };
  const position = positionIn(file, script, original.line, original.column);
  const mapping = { isOwn: reach !== undefined, isEmbedded, isCurrent, isLinked: map.isLinked };
  const suspect = isEmbedded ? map.isLinked && map.url : url;
  const mismatch = suspect && !file.inLibrary ? lossIn(suspect, "changed") : undefined;
  return position ? { position: { ...position, mapping }, mismatch } : { loss: mismatch };
}

/** The original of a probed place in the function `text`. With no source map, a place in the file that ran. */
export async function findPosition(location: FunctionLocation, probe: MapProbe, text: string): Promise<PositionSearch> {
  const { script, line, column } = location;
  const loaded = await oncePerKey(scripts, script, () => readScript(script));
  if (!loaded) return {};
  const { url, map, rebuilt } = loaded;
  const isUsers = url.protocol === "file:" && !isLibraryPath(url.pathname);
  if (rebuilt) {
    const offset = (rebuilt.lineStarts[line] ?? Infinity) + column;
    const around = rebuilt.text.slice(Math.max(0, offset - text.length), offset + text.length);
    if (!around.includes(text)) return { loss: isUsers ? lossIn(url, "changed") : undefined };
  }
  const mapped = map ? await mappedPosition(map, url, location, probe) : {};
  if (mapped.position) return isUsers ? mapped : { position: mapped.position };
  // In the file that ran, one place will do.
  if (probe.reach !== undefined || probe.lines) return {};
  // A map inside the script means that a loader compiled it, so its places are not those of the file on disk.
  const isCompiled = map && !map.isLinked && !/js$/.test(url.pathname);
  const file = isCompiled ? undefined : fileAt(url);
  const position = positionIn(file, url, line, column + probe.columns);
  if (!isUsers || map) return { position, loss: isUsers ? mapped.loss : undefined };
  const loss = lossInBuild(await loaded.buildOutput(), url, line);
  const editedAt = modifiedAt(url);
  if (!file) return { loss: loss ?? (editedAt === undefined ? undefined : lossIn(url, "unparsed")) };
  return { position, loss, mismatch: (editedAt ?? 0) > STARTED_AT ? lossIn(url, "changed") : undefined };
}
