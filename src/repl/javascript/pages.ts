import type { ListPage, RowBatch } from "../channel/messages.js";
import { encodeLeaf, isJsonPrimitive, type Wire } from "../channel/wire.js";
import type { ExportOrigin } from "../membrane/language.js";
import { isRecord, type JavaScriptMembrane, recordFields, wireSize } from "./encoding.js";

const MAX_ROWS = 2048;
const MAX_CHARS = 500_000;

interface PageRequest {
  readonly start: number;
  readonly size: number;
  readonly origin: ExportOrigin | undefined;
}

/** A `RowBatch` whose values are not yet encoded. */
interface RawRowBatch {
  readonly keys: string[];
  readonly idRanges: number[];
  readonly columns: unknown[][];
}

function sameKeys(a: readonly string[], b: readonly string[]): boolean {
  for (let at = 0; at < a.length; at++) if (a[at] !== b[at]) return false;
  return a.length === b.length;
}

/** Each distinct string once, and a code for each row; or undefined if they seldom repeat. */
function dictionaryEncode(values: readonly unknown[]): Wire | undefined {
  const distinct = new Map<unknown, number>();
  const codes = new Uint8Array(values.length);
  for (let row = 0; row < values.length; row++) {
    const value = values[row];
    if (typeof value !== "string" || distinct.size > Math.min(255, values.length / 4)) return undefined;
    if (!distinct.has(value)) distinct.set(value, distinct.size);
    codes[row] = distinct.get(value) as number;
  }
  return ["coded", [...distinct.keys()] as string[], encodeLeaf(codes) as Wire];
}

/** An interpreter is slow at parsing numbers and at allocating strings, so a long column avoids both if it can. */
function encodeColumn(values: unknown[], encode: (value: unknown) => Wire): Wire {
  if (values.length >= 16 && values.every((value) => typeof value === "number")) {
    const allInt32 = values.every((value) => Object.is(value | 0, value));
    return encodeLeaf(allInt32 ? new Int32Array(values) : new Float64Array(values)) as Wire;
  }
  return (
    dictionaryEncode(values) ?? (values.every(isJsonPrimitive) ? ["json", values] : ["values", values.map(encode)])
  );
}

/** Encodes part of a list, up to the first hole. Records go by column, from which the guest builds them fastest. */
export function pageOf(list: unknown[], { start, size, origin }: PageRequest, membrane: JavaScriptMembrane): ListPage {
  const runs: (RawRowBatch | [Wire])[] = [];
  let batch: RawRowBatch | undefined;
  let chars = 0;
  const end = Math.min(list.length, start + Math.min(size, MAX_ROWS));
  for (let at = start; at < end && chars < MAX_CHARS; at++) {
    const item = list[at];
    if (item === undefined && !(at in list)) break;
    const fields = isRecord(item) ? recordFields(membrane, item, origin, "shallow") : undefined;
    if (!fields) {
      batch = undefined;
      chars += wireSize(item);
      runs.push([membrane.encode(item, origin)]);
      continue;
    }
    const [keys, values] = fields;
    if (!batch || !sameKeys(batch.keys, keys)) {
      batch = { keys, idRanges: [], columns: keys.map(() => []) };
      runs.push(batch);
    }
    const { idRanges, columns } = batch;
    const id = membrane.exports.idOf(item as object, origin);
    if (idRanges.at(-1) === id) idRanges[idRanges.length - 1] = id + 1;
    else idRanges.push(id, id + 1);
    for (let column = 0; column < values.length; column++) {
      chars += wireSize(values[column]);
      columns[column]?.push(values[column]);
    }
  }
  const encodeField = (value: unknown) => membrane.encode(value, origin, "none");
  const encodeBatch = ({ keys, idRanges, columns }: RawRowBatch): RowBatch => [
    keys,
    idRanges,
    columns.map((values) => encodeColumn(values, encodeField)),
  ];
  return [list.length, runs.map((run) => (Array.isArray(run) ? run : encodeBatch(run)))];
}
