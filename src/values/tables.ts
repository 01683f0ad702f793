// Tables in previews. A table is a list of records, or a list of lists.
import { descriptionOf } from "./describe.js";
import { handleKind } from "./handles.js";
import { isImage } from "./image.js";
import { sampleOf } from "./infer-type.js";
import { accessorText, inspectShort, keyText, ownValue, shownKeys } from "./inspect-short.js";
import { isObject, isPlainObject } from "./kinds.js";
import { cached } from "./once.js";
import type { PropertyFilter } from "./preview-context.js";
import { dataOf } from "./readonly-view.js";
import { formatCount } from "./text.js";

/** A table and its path from the variable, which is empty if the table is the variable. */
interface FoundTable {
  readonly path: string;
  readonly rows: readonly unknown[];
}

interface ColumnValues {
  /** How many rows have the column. */
  count: number;
  /** Undefined once the column has too many, or one that cannot be listed. */
  distinct: Set<unknown> | undefined;
}

const MAX_WHOLE_ROWS = 50;
const MAX_WHOLE_CHARS = 12_000;
const CHARS_PER_ROW = 400;
const MAX_TABLES = 5;
const MAX_SEARCHED_KEYS = 40;
const MAX_SAMPLED_ROWS = 1_000;
const MAX_COLUMNS = 100;
const MAX_DISTINCT = 12;
const MAX_VALUE_CHARS = 60;
const MAX_SUMMARY_CHARS = 1_500;

/** The data of a value whose contents a preview may show. */
function shownData(value: unknown): unknown {
  const data = dataOf(value);
  return isObject(data) && descriptionOf(value) === undefined && !handleKind(data) && !isImage(data) ? data : undefined;
}

const isRow = (data: unknown): data is object => Array.isArray(data) || isPlainObject(data);
const isTable = (data: unknown): data is unknown[] => Array.isArray(data) && isRow(shownData(ownValue(data, 0)));

/** The value if it is a table, or else the tables among the fields of a record. */
export function tablesIn(value: object, hides: PropertyFilter | undefined): FoundTable[] {
  if (isTable(value)) return [{ path: "", rows: value }];
  const keys = isPlainObject(value) ? shownKeys(value, hides) : [];
  const found = (keys.length > MAX_SEARCHED_KEYS ? [] : keys).flatMap((key) => {
    const rows = shownData(ownValue(value, key));
    return isTable(rows) ? [{ path: accessorText(key, 80), rows }] : [];
  });
  return found.slice(0, MAX_TABLES);
}

/** How many characters it is worth to show these tables whole. A model that sees a table need not print it first. */
export function roomForWhole(tables: readonly FoundTable[]): number {
  const count = tables.reduce((sum, { rows }) => sum + rows.length, 0);
  return count <= MAX_WHOLE_ROWS ? Math.min(count * CHARS_PER_ROW, MAX_WHOLE_CHARS) : 0;
}

function columnKeys(row: object, hides: PropertyFilter | undefined): (string | number)[] | undefined {
  if (Array.isArray(row))
    return row.length > MAX_COLUMNS ? undefined : Array.from({ length: row.length }, (_, at) => at);
  const keys = shownKeys(row, hides);
  return keys.length > MAX_COLUMNS ? undefined : keys;
}

/** A getter's place is held by a symbol. A text that was cut short could be taken for another. */
const canBeListed = (cell: unknown) =>
  !isObject(cell) && typeof cell !== "symbol" && String(cell).length <= MAX_VALUE_CHARS;

/** Undefined if the rows have too many columns, alone or together. */
function readColumns(rows: readonly object[], hides: PropertyFilter | undefined) {
  const columns = new Map<string | number, ColumnValues>();
  for (const row of rows) {
    const keys = columnKeys(row, hides);
    if (!keys || columns.size > MAX_COLUMNS) return undefined;
    for (const key of keys) {
      const column = cached(columns, key, (): ColumnValues => ({ count: 0, distinct: new Set() }));
      column.count++;
      if (!column.distinct) continue;
      const cell = ownValue(row, key);
      if (!canBeListed(cell) || column.distinct.add(cell).size > MAX_DISTINCT) column.distinct = undefined;
    }
  }
  return columns;
}

function columnLines(rows: readonly object[], hides: PropertyFilter | undefined): string[] {
  return [...(readColumns(rows, hides) ?? [])].flatMap(([key, { count, distinct }]) => {
    // Values that hardly repeat are data, and not the categories of a column.
    if (!distinct || 2 * distinct.size > rows.length) return [];
    if (count < rows.length) distinct.add(undefined);
    const values = Array.from(distinct, (cell) => inspectShort(cell));
    return `  ${typeof key === "number" ? accessorText(key) : keyText(key)}: ${values.join(", ")}`;
  });
}

/** Lines that list the values of each column that has few, and say whether they come from every row. */
export function columnSummaries(
  name: string,
  tables: readonly FoundTable[],
  hides: PropertyFilter | undefined,
): string[] {
  let room = MAX_SUMMARY_CHARS;
  return tables.flatMap(({ path, rows: all }) => {
    const rows = sampleOf(all, MAX_SAMPLED_ROWS).map(shownData).filter(isRow);
    const lines: string[] = [];
    for (const line of columnLines(rows, hides)) {
      if (line.length > room) continue;
      room -= line.length;
      lines.push(line);
    }
    const of = path && ` of ${name}${path}`;
    const heading =
      rows.length === all.length
        ? `All the values in some columns${of}:`
        : `Values seen in a sample of ${formatCount(rows.length)} rows${of}. Other rows may have other values:`;
    return lines.length > 0 ? [heading, ...lines] : [];
  });
}
