import type { Page, Rows } from "../quickjs/messages.js";
import { encodeLeaf, isJsonPrimitive, type Wire } from "../wire.js";
import { isRecord, type Outbound, weightOf } from "./outbound.js";
import type { Origin } from "./refs.js";

const MAX_ROWS = 2048;
const MAX_CHARS = 500_000;

interface Range {
  readonly start: number;
  readonly size: number;
  readonly origin: Origin | undefined;
}

interface Table {
  readonly keys: string[];
  readonly ids: number[];
  readonly columns: unknown[][];
}

function sameKeys(a: readonly string[], b: readonly string[]): boolean {
  for (let at = 0; at < a.length; at++) if (a[at] !== b[at]) return false;
  return a.length === b.length;
}

/** Each distinct string once, and a code for each row; or undefined if they seldom repeat. */
function coded(values: readonly unknown[]): Wire | undefined {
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

/** QuickJS is slow at parsing numbers and at allocating strings, so a long column avoids both if it can. */
function encodeColumn(values: unknown[], encode: (value: unknown) => Wire): Wire {
  if (values.length >= 16 && values.every((value) => typeof value === "number")) {
    const whole = values.every((value) => Object.is(value | 0, value));
    return encodeLeaf(whole ? new Int32Array(values) : new Float64Array(values)) as Wire;
  }
  return coded(values) ?? (values.every(isJsonPrimitive) ? ["json", values] : ["values", values.map(encode)]);
}

/** Part of a list, with records by column, which the guest builds fastest. It ends at a hole. */
export function pageOf(list: readonly unknown[], { start, size, origin }: Range, outbound: Outbound): Page {
  const runs: (Table | [Wire])[] = [];
  let table: Table | undefined;
  let weight = 0;
  const end = Math.min(list.length, start + Math.min(size, MAX_ROWS));
  for (let at = start; at < end && weight < MAX_CHARS; at++) {
    const item = list[at];
    if (item === undefined && !(at in list)) break;
    const fields = isRecord(item) ? outbound.fields(item, origin, "little") : undefined;
    if (!fields) {
      table = undefined;
      weight += weightOf(item);
      runs.push([outbound.encode(item, origin)]);
      continue;
    }
    const [keys, values] = fields;
    if (!table || !sameKeys(table.keys, keys)) {
      table = { keys, ids: [], columns: keys.map(() => []) };
      runs.push(table);
    }
    const { ids, columns } = table;
    const id = outbound.refs.idOf(item as object, origin);
    if (ids.at(-1) === id) ids[ids.length - 1] = id + 1;
    else ids.push(id, id + 1);
    for (let column = 0; column < values.length; column++) {
      weight += weightOf(values[column]);
      columns[column]?.push(values[column]);
    }
  }
  const cell = (value: unknown) => outbound.encode(value, origin, "none");
  const rows = ({ keys, ids, columns }: Table): Rows => [
    keys,
    ids,
    columns.map((values) => encodeColumn(values, cell)),
  ];
  return [list.length, runs.map((run) => (Array.isArray(run) ? run : rows(run)))];
}
