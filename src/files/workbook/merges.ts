// A merged range stores its value in its first cell only.
import type { MergeRange } from "hucre/xlsx";
import { plural } from "../format.js";
import { isFilled, type TableRow } from "../table/rows.js";
import { addressOf } from "./archive.js";
import type { SheetValue } from "./cells.js";

/**
 * The leading columns whose merged cells group the rows, as the index of a pandas table does. Each after the first
 * divides the groups on its left further. One that is merged just as its neighbour is may hold each group's amount.
 */
function keyColumns(grid: readonly SheetValue[][], merges: readonly MergeRange[], first: number): Set<number> {
  const spansIn = (column: number) =>
    merges.filter((merge) => merge.startCol === column && merge.endRow > merge.startRow);
  const rowsIn = (spans: MergeRange[]) => spans.reduce((sum, { startRow, endRow }) => sum + endRow - startRow, 0);
  const keys = new Set([first]);
  for (let column = first + 1; ; column++) {
    const spans = spansIn(column);
    const isNested = spans.every(({ startRow, endRow }) =>
      grid.slice(startRow + 1, endRow + 1).every((cells) => cells[column - 1] === null),
    );
    if (spans.length === 0 || !isNested) return keys;
    if (rowsIn(spans) < rowsIn(spansIn(column - 1))) keys.add(column);
  }
}

/**
 * Repeats a label or a key in each row of the data that it spans. Another number is not repeated, or sums would count
 * it again. `columns` are the indexes of the table's columns.
 */
export function fillMergedRows(
  grid: SheetValue[][],
  merges: readonly MergeRange[],
  columns: readonly number[],
  notes: string[],
): void {
  const keys = keyColumns(grid, merges, columns[0] ?? 0);
  keys.delete(columns.at(-1) ?? 0);
  const [labels, numbers]: [string[], string[]] = [[], []];
  for (const { startRow, endRow, startCol } of merges) {
    const value = grid[startRow]?.[startCol] ?? null;
    if (value === null || endRow === startRow) continue;
    const isAmount = typeof value === "number" && !keys.has(startCol);
    (isAmount ? numbers : labels).push(addressOf(startRow, startCol));
    for (let row = startRow + 1; !isAmount && row <= endRow; row++) {
      const cells = grid[row];
      if (cells?.[startCol] !== null) break;
      cells[startCol] = value instanceof Date ? new Date(value) : value;
    }
  }
  const which = (list: string[]) => `${plural(list.length, "merged cell")}, such as ${list[0]},`;
  if (labels[0]) notes.push(`repeated the value of ${which(labels)} in each row that it spans`);
  if (numbers[0]) notes.push(`gave the number in ${which(numbers)} only to the first row that it spans`);
}

/**
 * Joins a header of two rows, as in "2024 Q1", if a merged cell in the upper one groups headings in the lower.
 * Returns undefined if the rows are not such a pair.
 */
export function joinHeadings(upper: TableRow, lower: TableRow, merges: readonly MergeRange[]): TableRow | undefined {
  const under = ({ startCol, endCol }: MergeRange) => lower.cells.slice(startCol, endCol + 1);
  const groups = merges.filter(
    (merge) =>
      merge.startRow + 1 === upper.line &&
      merge.endRow + 2 === lower.line &&
      isFilled(upper.cells[merge.startCol] ?? "") &&
      under(merge).length > 1 &&
      under(merge).every(isFilled),
  );
  // One merged cell that starts the row, with nothing beside it, is a title.
  const isTitle = upper.cells.filter(isFilled).length === 1 && groups[0]?.startCol === lower.cells.findIndex(isFilled);
  if (groups.length === 0 || isTitle) return undefined;
  const above = [...upper.cells];
  for (const { startCol, endCol } of groups) above.fill(upper.cells[startCol] as string, startCol, endCol + 1);
  return { ...lower, cells: lower.cells.map((cell, at) => `${above[at]?.trim() ?? ""} ${cell.trim()}`) };
}
