import type { SizeBudget } from "../limits.js";

export interface TableColumn {
  readonly name: string;
  readonly values: readonly unknown[];
}

export function spendOnTable(budget: SizeBudget, rows: number, columns: number): void {
  budget.spend("rows", rows);
  budget.spend("cells", rows * columns);
}

/** One object for each row. Unlike an assignment, `fromEntries` makes an ordinary property of "__proto__". */
export const toRecords = (columns: readonly TableColumn[], rows: number): Record<string, unknown>[] =>
  Array.from({ length: rows }, (_, at) => Object.fromEntries(columns.map(({ name, values }) => [name, values[at]])));
