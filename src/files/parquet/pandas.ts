// What pandas keeps only in the footer: an index of evenly spaced integers, and the frequency of periods.

import { quoted } from "../format.js";
import { parseExactJson } from "../json.js";
import type { TableColumn } from "../table/records.js";

interface RangeIndex {
  readonly kind: string;
  readonly name: string | number | null;
  /** Each is text if it is too large for a number. */
  readonly start: number | string;
  readonly stop: number | string;
  readonly step: number | string;
}

interface PandasMetadata {
  readonly index_columns?: (string | RangeIndex)[];
  readonly columns?: { field_name?: string; numpy_type?: string }[];
}

/** The name that pyarrow gives an index that has none. */
const UNNAMED_INDEX = "__index_level_0__";

const isoText = (ms: number, length: number) => new Date(ms).toISOString().slice(0, length).replace("T", " ");

/** A period is stored as the number of periods since 1970. Each is written as pandas prints it. */
const PERIOD_TEXT: readonly [frequency: RegExp, text: (ordinal: number) => string][] = [
  [/^[YA]\b/, (years) => String(1970 + years)],
  [/^Q\b/, (quarters) => `${1970 + Math.floor(quarters / 4)}Q${(quarters & 3) + 1}`],
  [/^M$/, (months) => isoText(Date.UTC(1970, months), 7)],
  [/^D$/, (days) => isoText(days * 86_400_000, 10)],
  [/^[hH]$/, (hours) => isoText(hours * 3_600_000, 16)],
  [/^(min|T)$/, (minutes) => isoText(minutes * 60_000, 16)],
  [/^[sS]$/, (seconds) => isoText(seconds * 1_000, 19)],
];

function withPeriods({ name, values }: TableColumn, frequency: string, notes: string[]): TableColumn {
  const text = PERIOD_TEXT.find(([known]) => known.test(frequency.replace(/^\d+/, "")))?.[1];
  const given = text ? "text" : "pandas' ordinals, which count from 1970; for dates, save it after to_timestamp()";
  notes.push(`column ${quoted(name)} has periods of frequency ${quoted(frequency)}, given as ${given}`);
  return { name, values: text ? values.map((value) => (typeof value === "number" ? text(value) : value)) : values };
}

function indexColumn(index: RangeIndex, taken: readonly TableColumn[], rows: number, notes: string[]): TableColumn[] {
  const [start, stop, step] = [BigInt(index.start), BigInt(index.stop), BigInt(index.step)];
  if (index.name === null && start === 0n && step === 1n) return [];
  let name = String(index.name ?? UNNAMED_INDEX);
  // A program that filters or appends rows may keep the footer.
  if (Math.max(0, Math.ceil(Number(stop - start) / Number(step))) !== rows) {
    notes.push(`left out the pandas index ${quoted(name)}, which is for another number of rows`);
    return [];
  }
  while (taken.some((column) => column.name === name)) name += "_index";
  const isExact = [start, stop].every((end) => Number.isSafeInteger(Number(end)));
  const values = Array.from({ length: rows }, (_, at) => (isExact ? Number : String)(start + BigInt(at) * step));
  return [{ name, values }];
}

/** The columns as pandas reads them, given the text of its metadata. */
export function withPandasMetadata(json: string, columns: readonly TableColumn[], rows: number, notes: string[]) {
  const { index_columns: indexes = [], columns: described = [] } = parseExactJson(json, []) as PandasMetadata;
  const types = new Map(described.map((column) => [column.field_name, column.numpy_type]));
  const ranges = indexes.filter((index): index is RangeIndex => typeof index === "object" && index.kind === "range");
  return [
    ...ranges.flatMap((index) => indexColumn(index, columns, rows, notes)),
    ...columns.map((column) => {
      const frequency = /^period\[(.+)\]$/.exec(types.get(column.name) ?? "")?.[1];
      return frequency ? withPeriods(column, frequency, notes) : column;
    }),
  ];
}
