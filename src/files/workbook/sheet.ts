// Makes a table of one sheet, by the rules of a CSV file where they apply.
import type { MergeRange, Sheet } from "hucre/xlsx";
import { plural } from "../format.js";
import type { ReadContext } from "../limits.js";
import { findHeaderRow, hasClearHeader, headerNotes, looksLikeData, nameColumns } from "../table/header.js";
import { type ParsedTable, spendOnTable } from "../table/records.js";
import { SAMPLE_ROWS, type TableRow } from "../table/rows.js";
import { NO_VALUE, type SheetValue } from "./cells.js";
import { columnValues, isEmpty } from "./columns.js";
import { fillMergedRows, joinHeadings } from "./merges.js";

function textOf(value: SheetValue): string {
  if (value instanceof Date) return value.toISOString().replace("T00:00:00.000Z", "");
  return value === NO_VALUE ? "?" : String(value ?? "");
}

/** The rows that are not blank, as text. `line` is the number that the spreadsheet shows. */
function filledRows(grid: readonly SheetValue[][]): TableRow[] {
  const rows: TableRow[] = [];
  for (const [at, values] of grid.entries()) {
    const afterBlank = at > (rows.at(-1)?.line ?? 0);
    if (!values.every(isEmpty)) rows.push({ cells: values.map(textOf), line: at + 1, offset: 0, afterBlank });
  }
  return rows;
}

/** A sheet need not be a table, and one that is not must not make the workbook unreadable. So it gets no header. */
function findHeader(rows: readonly TableRow[], merges: readonly MergeRange[], rules: number, notes: string[]) {
  const { titles: count, wider } = findHeaderRow(rows.slice(0, SAMPLE_ROWS), rules);
  const header = rows[count] as TableRow;
  if (!hasClearHeader(rows, count)) {
    notes.push("has no clear header, so every row is data");
    return { titles: [], header: { ...header, line: 0, cells: header.cells.map(() => "") } };
  }
  for (const at of [count - 1, count]) {
    const [upper, lower] = [rows[at], rows[at + 1]];
    const joined = upper && lower && !looksLikeData(lower) && joinHeadings(upper, lower, merges);
    if (!joined) continue;
    notes.push(`joined the headings in rows ${upper.line} and ${lower.line}`);
    return { titles: rows.slice(0, at), header: joined, wider };
  }
  if (merges.some(({ startRow, startCol, endCol }) => startRow + 1 === header.line && endCol > startCol)) {
    notes.push(`a heading in row ${header.line} spans several columns, so the first rows of data may be headings too`);
  }
  return { titles: rows.slice(0, count), header, wider };
}

export function readSheet(sheet: Sheet, grid: SheetValue[][], { budget, rules }: ReadContext): ParsedTable {
  const notes = sheet.hidden || sheet.veryHidden ? ["is hidden in the workbook"] : [];
  const { merges = [], rowDefs } = sheet;
  const rows = filledRows(grid);
  if (rows.length === 0) return { columns: [], rows: 0, notes };

  const { titles, header, wider } = findHeader(rows, merges, rules, notes);
  const body = rows.filter(({ line }) => line > header.line);
  if (header.line > 0) notes.push(...headerNotes({ titles, header, body, wider }, "row"));
  const hidden = body.filter(({ line }) => rowDefs?.get(line - 1)?.hidden);
  if (hidden[0]) notes.push(`kept ${plural(hidden.length, "hidden row")}, the first being row ${hidden[0].line}`);

  const names = nameColumns(header, body, header.line > 0 ? notes : []);
  spendOnTable(budget, body.length, names.size);
  const mergesInBody = merges.filter(({ startRow }) => startRow >= header.line);
  fillMergedRows(grid, mergesInBody, [...names.keys()], notes);
  const columns = [...names].map(([at, name]) => {
    const values = body.map(({ line }) => grid[line - 1]?.[at] ?? null);
    return { name, values: columnValues(name, values, rules, notes) };
  });
  if (columns.some(({ values }) => values.some((value) => value instanceof Date))) {
    notes.push("its dates have no time zone, and are given as UTC");
  }
  return { columns, rows: body.length, notes };
}
