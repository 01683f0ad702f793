// Looks positions up in a source map. Node's `SourceMap` decodes a whole map at once, which for a large bundle blocks
// for seconds and keeps an array for each segment. This keeps a checkpoint now and then, and decodes from the nearest.
import { type LoadCache, oncePerKey } from "../once.js";
import { setImmediate } from "../real-time.js";

/** A source map as JSON. An index map has `sections` in place of the rest. */
export interface SourceMapJson {
  readonly sections?: readonly { readonly offset: LineColumn; readonly map: SourceMapJson }[];
  readonly mappings?: string;
  readonly sourceRoot?: string;
  readonly sources?: readonly (string | null)[];
  readonly sourcesContent?: readonly (string | null)[];
}

/** Both count from 0. */
export interface LineColumn {
  readonly line: number;
  readonly column: number;
}

/** Where a segment of generated code came from. */
interface OriginalPosition extends LineColumn {
  /** The map or section whose `sources` the index is in. */
  readonly map: SourceMapJson;
  readonly sourceIndex: number;
  /** How many columns before the position that was asked for the segment begins. */
  readonly distance: number;
}

/** The decoder's state after a segment. */
interface MappingCursor {
  next: number;
  line: number;
  column: number;
  isMapped: boolean;
  sourceIndex: number;
  sourceLine: number;
  sourceColumn: number;
}

const SEGMENTS_PER_CHECKPOINT = 512;
/** About 10 ms of decoding. */
const CHECKPOINTS_PER_SLICE = 256;
const [COMMA, SEMICOLON] = [44, 59];
const DIGITS = new Uint8Array(128);
for (const [value, digit] of [..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].entries()) {
  DIGITS[digit.charCodeAt(0)] = value;
}

const isAfter = (a: LineColumn, b: LineColumn) => (a.line - b.line || a.column - b.column) > 0;

/** Reads a base-64 number: five bits a digit, lowest first, with a sixth that says more follow. Bit 0 is the sign. */
function readNumber(mappings: string, cursor: MappingCursor): number {
  let bits = 0;
  for (let shift = 0, digit = 32; digit & 32; shift += 5) {
    digit = DIGITS[mappings.charCodeAt(cursor.next++)] ?? 0;
    bits |= (digit & 31) << shift;
  }
  return bits & 1 ? -(bits >>> 1) : bits >>> 1;
}

function hasNumber(mappings: string, { next }: MappingCursor): boolean {
  const code = mappings.charCodeAt(next);
  return next < mappings.length && code !== COMMA && code !== SEMICOLON;
}

/** Moves to the next segment. Returns false at the end. */
function advance(mappings: string, cursor: MappingCursor): boolean {
  while (!hasNumber(mappings, cursor)) {
    if (cursor.next >= mappings.length) return false;
    if (mappings.charCodeAt(cursor.next++) !== SEMICOLON) continue;
    cursor.line++;
    cursor.column = 0;
  }
  cursor.column += readNumber(mappings, cursor);
  cursor.isMapped = hasNumber(mappings, cursor);
  if (!cursor.isMapped) return true;
  cursor.sourceIndex += readNumber(mappings, cursor);
  cursor.sourceLine += readNumber(mappings, cursor);
  cursor.sourceColumn += readNumber(mappings, cursor);
  // The index of a name, which is not needed.
  if (hasNumber(mappings, cursor)) readNumber(mappings, cursor);
  return true;
}

async function checkpointsOf(mappings: string): Promise<MappingCursor[]> {
  const cursor = { next: 0, line: 0, column: 0, isMapped: false, sourceIndex: 0, sourceLine: 0, sourceColumn: 0 };
  const checkpoints: MappingCursor[] = [];
  for (let count = 0; advance(mappings, cursor); count++) {
    if (count % SEGMENTS_PER_CHECKPOINT > 0) continue;
    if (checkpoints.push({ ...cursor }) % CHECKPOINTS_PER_SLICE === 0) await new Promise<void>(setImmediate);
  }
  return checkpoints;
}

const indexes: LoadCache<SourceMapJson, MappingCursor[]> = new WeakMap();

/** The origin of the last segment that begins on this line, at or before this column. */
export async function originalPosition(map: SourceMapJson, wanted: LineColumn): Promise<OriginalPosition | undefined> {
  if (map.sections) {
    const section = map.sections.findLast(({ offset }) => !isAfter(offset, wanted));
    if (!section) return undefined;
    const line = wanted.line - section.offset.line;
    return originalPosition(section.map, { line, column: wanted.column - (line === 0 ? section.offset.column : 0) });
  }
  const { mappings = "" } = map;
  const checkpoints = await oncePerKey(indexes, map, () => checkpointsOf(mappings));
  let found = checkpoints.findLast((checkpoint) => !isAfter(checkpoint, wanted));
  if (!found) return undefined;
  for (const cursor = { ...found }; advance(mappings, cursor) && !isAfter(cursor, wanted); ) found = { ...cursor };
  if (found.line !== wanted.line || !found.isMapped) return undefined;
  const { sourceIndex, sourceLine: line, sourceColumn: column } = found;
  return { map, sourceIndex, line, column, distance: wanted.column - found.column };
}
