// Many values in one reply: a page of a list, or the rows of a block that have changed. Records go by column, from
// which the guest builds them fastest.

import { ownValue } from "../../values/inspect-short.js";
import { isView } from "../../values/readonly-view.js";
import {
  BLOCK_IDS,
  type BlockUpdate,
  type ListPage,
  MAX_PAGE_ROWS,
  type ValueRun,
  type ValueRuns,
} from "../channel/messages.js";
import { encodeLeaf, isJsonPrimitive, type Wire } from "../channel/wire.js";
import type { ExportOrigin } from "../membrane/language.js";
import { isList } from "../membrane/reflection.js";
import {
  isRecord,
  type JavaScriptMembrane,
  MAX_ITEMS,
  MAX_KEYS,
  type PrefetchLevel,
  recordFields,
  valuesOfLikeRecord,
  wireSize,
} from "./encoding.js";
import { encodeDates } from "./leaves.js";
import { type RowShadows, shadowsOf } from "./shadows.js";

const MAX_CHARS = 500_000;

interface PageRequest {
  readonly start: number;
  readonly size: number;
  readonly origin: ExportOrigin | undefined;
  readonly applied: unknown;
}

/** A `ValueRun` whose values are not yet encoded. */
type RawRun = { readonly origin: ExportOrigin | undefined } & (
  | { readonly kind: "values"; readonly values: unknown[] }
  | { readonly kind: "known"; readonly idRanges: number[] }
  | { readonly kind: "rows"; readonly keys: string[]; readonly idRanges: number[]; readonly columns: unknown[][] }
);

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

/** The items of a short list are sent along with it. */
function sizeWithItems(value: unknown): number {
  if (!isList(value) || value.length > MAX_KEYS) return wireSize(value);
  let chars = wireSize(value);
  for (let at = 0; at < value.length; at++) chars += wireSize(ownValue(value, at));
  return chars;
}

function addId(ranges: number[], id: number): void {
  if (ranges[ranges.length - 1] === id) ranges[ranges.length - 1] = id + 1;
  else ranges.push(id, id + 1);
}

/** Collects the values of one reply. */
export class RunWriter {
  readonly shadows: RowShadows;
  readonly #version: number;
  readonly #runs: RawRun[] = [];
  #last: RawRun | undefined;
  #chars = 0;

  constructor(
    private readonly membrane: JavaScriptMembrane,
    applied: unknown,
  ) {
    this.shadows = shadowsOf(membrane.exports);
    this.#version = this.shadows.startUpdate(applied);
  }

  get isFull(): boolean {
    return this.#chars >= MAX_CHARS;
  }

  /** Sets room aside for a value that is added later. Returns whether there is any left. */
  reserve(value: unknown, origin: ExportOrigin | undefined): boolean {
    const fields = isRecord(value) ? recordFields(this.membrane, value, origin, "shallow") : undefined;
    this.#chars += sizeWithItems(fields?.[1] ?? value);
    return !this.isFull;
  }

  /** A row that the guest has goes as its id alone. The guest asks about its block before it trusts the fields. */
  add(item: unknown, origin: ExportOrigin | undefined): void {
    if (typeof item !== "object" || item === null) this.addValue(item, origin);
    else if (isView(item)) this.add(this.membrane.dataBehind(item), "readonly");
    else if (!this.#addKnown(item) && !this.addRow(item, origin)) this.addValue(item, origin);
  }

  #addKnown(row: object): boolean {
    const id = this.membrane.exports.heldId(row);
    if (id === undefined || !this.shadows.has(id)) return false;
    const run =
      this.#last?.kind === "known" ? this.#last : this.#start({ kind: "known", origin: undefined, idRanges: [] });
    addId(run.idRanges, id);
    return true;
  }

  addValue(value: unknown, origin: ExportOrigin | undefined): void {
    const last = this.#last;
    if (last?.kind === "values" && last.origin === origin) last.values.push(value);
    else this.#start({ kind: "values", origin, values: [value] });
    this.#chars += sizeWithItems(value);
  }

  /** Returns false, and adds nothing, unless the value is a record that the guest may cache. */
  addRow(row: object, inherited: ExportOrigin | undefined): boolean {
    const { membrane } = this;
    if (membrane.replicas.idOf(row) !== undefined) return false;
    let run = this.#last;
    let keys = run?.kind === "rows" && run.origin === inherited ? run.keys : undefined;
    let values = keys && valuesOfLikeRecord(row, keys);
    if (!values && isRecord(row)) [keys, values] = recordFields(membrane, row, inherited, "shallow") ?? [];
    if (!keys || !values) return false;
    const id = membrane.exports.idOf(row, inherited);
    const origin = membrane.exports.originOf(id) ?? inherited;
    if (run?.kind !== "rows" || run.origin !== origin || (run.keys !== keys && !sameKeys(run.keys, keys))) {
      run = this.#start({ kind: "rows", origin, keys, idRanges: [], columns: keys.map((): unknown[] => []) });
    }
    addId(run.idRanges, id);
    for (let column = 0; column < values.length; column++) {
      this.#chars += wireSize(values[column]);
      run.columns[column]?.push(values[column]);
    }
    this.shadows.remember(id, run.keys, values, origin === "readonly");
    return true;
  }

  finish(): ValueRuns {
    return [this.#version, this.#runs.map((run) => this.#encode(run))];
  }

  #start<Run extends RawRun>(run: Run): Run {
    this.#runs.push(run);
    this.#last = run;
    return run;
  }

  #encode(run: RawRun): ValueRun {
    const { origin } = run;
    if (run.kind === "known") return ["known", run.idRanges];
    if (run.kind === "values") return ["values", this.#encodeColumn(run.values, origin, "shallow")];
    const columns = run.columns.map((values) => this.#encodeColumn(values, origin, "none"));
    return [origin === "readonly" ? "frozen" : "rows", run.idRanges, run.keys, columns];
  }

  #encodeColumn(values: unknown[], origin: ExportOrigin | undefined, prefetch: PrefetchLevel): Wire {
    const { membrane } = this;
    return (
      encodeDates(membrane, values, origin) ?? encodeColumn(values, (value) => membrane.encode(value, origin, prefetch))
    );
  }
}

/** Encodes part of a list, up to the first hole. */
export function pageOf(list: readonly unknown[], request: PageRequest, membrane: JavaScriptMembrane): ListPage {
  const { start, size, origin, applied } = request;
  const writer = new RunWriter(membrane, applied);
  const end = Math.min(list.length, start + Math.min(size, MAX_PAGE_ROWS));
  for (let at = start; at < end && !writer.isFull; at++) {
    const item = list[at];
    if (item === undefined && !(at in list)) break;
    writer.add(item, origin);
  }
  return [list.length, writer.finish()];
}

/** Brings the guest up to date with the records and short lists among the ids of some blocks. */
export function blockUpdate(blocks: number[], applied: unknown, membrane: JavaScriptMembrane): BlockUpdate {
  const { exports } = membrane;
  const writer = new RunWriter(membrane, applied);
  const left: number[] = [];
  for (const block of blocks) {
    for (let id = block * BLOCK_IDS; id < (block + 1) * BLOCK_IDS; id++) {
      const object = exports.held(id);
      if (typeof object !== "object" || object === null || writer.shadows.isCurrent(id, object)) continue;
      writer.shadows.forget(id);
      const origin = exports.originOf(id);
      const mayAdd = !writer.isFull && origin !== "service";
      if (mayAdd && writer.addRow(object, origin)) continue;
      addId(left, id);
      if (mayAdd && isList(object) && object.length <= MAX_ITEMS) writer.addValue(object, origin);
    }
  }
  return ["blocks", blocks, left, writer.finish()];
}
