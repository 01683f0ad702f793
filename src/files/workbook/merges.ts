// A merged range stores its value in its first cell only.
import type { MergeRange } from "hucre/xlsx";
import { plural } from "../parsed-input.js";
import { type CsvRow, isFilled } from "../table/rows.js";
import { addressOf } from "./archive.js";
import type { SheetValue } from "./cells.js";

/** Repeats a label in each row of the data that it spans. A number is not repeated, or sums would count it again. */
export function fillMergedRows(grid: SheetValue[][], merges: readonly MergeRange[], notes: string[]): void {
  const [labels, numbers]: [string[], string[]] = [[], []];
  for (const { startRow, endRow, startCol } of merges) {
    const value = grid[startRow]?.[startCol] ?? null;
    if (value === null || endRow === startRow) continue;
    (typeof value === "number" ? numbers : labels).push(addressOf(startRow, startCol));
    for (let row = startRow + 1; typeof value !== "number" && row <= endRow; row++) {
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
export function joinHeadings(upper: CsvRow, lower: CsvRow, merges: readonly MergeRange[]): CsvRow | undefined {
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
