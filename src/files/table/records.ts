// Turns columns into one object for each row, in batches that are small enough not to block the event loop.
import { yieldIfBusy } from "../../core/yield-if-busy.js";
import type { SizeBudget } from "../limits.js";

const VALUES_PER_BATCH = 10_000;

export interface TableColumn {
  readonly name: string;
  readonly values: readonly unknown[];
}

export interface ParsedTable {
  readonly columns: readonly TableColumn[];
  readonly rows: number;
  readonly notes: string[];
}

export type RowBatch = Omit<ParsedTable, "notes">;

export function spendOnTable(budget: SizeBudget, rows: number, columns: number): void {
  budget.spend("rows", rows);
  budget.spend("cells", rows * columns);
}

/** Roughly what it costs to copy a cell to another thread, in units of one number. */
function costOf(value: unknown): number {
  if (typeof value === "string") return 1 + (value.length >> 8);
  if (typeof value !== "object" || value === null) return 1;
  if (value instanceof Uint8Array) return 8 + (value.length >> 8);
  return Object.values(value).reduce((sum: number, member) => sum + costOf(member), 2);
}

export function* batchesOf({ columns, rows }: ParsedTable): Generator<RowBatch> {
  for (let start = 0, end = 0; start < rows; start = end) {
    for (let cost = 0; end < rows && cost < VALUES_PER_BATCH; end++) {
      for (const { values } of columns) cost += costOf(values[end]);
    }
    yield {
      rows: end - start,
      columns: columns.map(({ name, values }) => ({ name, values: values.slice(start, end) })),
    };
  }
}

export async function toRecords(batches: Iterable<RowBatch>): Promise<Record<string, unknown>[]> {
  const records: Record<string, unknown>[] = [];
  for (const { columns, rows } of batches) {
    // A copy of an object that has the keys is quick to make, and "__proto__" is an ordinary property in it.
    const blank = Object.fromEntries(columns.map(({ name }): [string, unknown] => [name, null]));
    for (let at = 0; at < rows; at++) {
      const record = { ...blank };
      for (const { name, values } of columns) record[name] = values[at];
      records.push(record);
    }
    await yieldIfBusy();
  }
  return records;
}
