import { plural, quoted } from "../format.js";
import { isFilled, type TableRow } from "./rows.js";

const MAX_TITLE_ROWS = 20;

const countFilled = ({ cells }: TableRow) => cells.filter(isFilled).length;

/** Whether a row contains a number. Years do not count, since they are often column headings. */
export const looksLikeData = ({ cells }: TableRow): boolean =>
  cells.some((cell) => /^-?\d[\d.,]*$/.test(cell) && !/^(19|20)\d\d$/.test(cell));

/** Counts the first rows that fill too few cells to be the header of the rows below. */
function countNarrowRows(rows: readonly TableRow[]): number {
  const filled = rows.map(countFilled);
  const median = filled.toSorted((a, b) => a - b)[Math.floor((filled.length - 1) / 2)] ?? 0;
  const top = rows.slice(0, MAX_TITLE_ROWS + 1);

  // The first column of a table with row labels often has no name.
  const countHeadings = (row: TableRow) =>
    countFilled(row) + (row.cells[0] === "" && isFilled(row.cells[1] ?? "") && median <= 2 ? 1 : 0);
  const first = top.findIndex((row) => countHeadings(row) > Math.max(1, median / 2));
  const afterGap = top.findIndex(
    (row, at) =>
      at > first &&
      row.afterBlank &&
      !looksLikeData(row) &&
      top.slice(0, at).every((above) => countHeadings(above) < countFilled(row)),
  );
  return Math.max(0, first, afterGap);
}

/** Whether a row and those right below it are a header with data, and not a few facts such as "Exported, today". */
function startsTable([header, ...below]: readonly TableRow[]): boolean {
  const isLabelled = ({ cells }: TableRow) => cells.find(isFilled)?.trim().endsWith(":");
  const [next, ...others] = below.filter((row) => countFilled(row) > 1 && !isLabelled(row));
  if (!header || !next || countFilled(header) < 2 || isLabelled(header)) return false;
  return others.length > 0 || (!next.afterBlank && (countFilled(header) > 2 || looksLikeData(next)));
}

/**
 * Counts the title rows above the header. If a narrow table stands above wider rows, the header is that table's, and
 * `wider` is the first of those rows.
 */
export function findHeaderRow(rows: readonly TableRow[], rules: number): { titles: number; wider?: TableRow } {
  const count = countNarrowRows(rows);
  if (rules === 1 || count === 0) return { titles: count };
  const narrow = rows.slice(0, count);
  // In a list of one column, a remark beside an item is no header.
  const isList = count > 1 && rows.every((row, at) => at === count || countFilled(row) === 1);
  const start = isList ? 0 : narrow.findIndex((_, at) => startsTable(narrow.slice(at)));
  return start < 0 ? { titles: count } : { titles: start, wider: rows[count] };
}

/** Rows must not be skipped as titles if the row below them looks like data. */
export const hasClearHeader = (rows: readonly TableRow[], titles: number): boolean =>
  titles === 0 || !looksLikeData(rows[titles] as TableRow);

function isFooter({ cells, afterBlank }: TableRow, header: TableRow): boolean {
  const [first = "", ...others] = cells.filter(isFilled);
  const alone = afterBlank && others.length === 0 && header.cells.filter(isFilled).length > 1;
  return alone || /^((grand|sub) ?)?(totals?|sum):?$/i.test(first.trim());
}

interface TableParts {
  readonly titles: readonly TableRow[];
  readonly header: TableRow;
  readonly body: readonly TableRow[];
  readonly wider?: TableRow;
}

/** Notes on which rows were taken for data. `unit` is what the file's own program calls a line. */
export function headerNotes({ titles, header, body, wider }: TableParts, unit: "line" | "row"): string[] {
  const notes: string[] = [];
  if (titles[0]) {
    const texts = titles.map(({ cells }) => quoted(cells.filter(isFilled).join(" "))).join(", ");
    notes.push(`skipped ${plural(titles.length, "row")} above the header at ${unit} ${header.line}: ${texts}`);
  }
  if (wider) {
    const doubt = "is wider than the header, so it may be the header of another table";
    notes.push(`kept ${unit} ${wider.line} as a row, although it ${doubt}`);
  }
  if (looksLikeData(header)) notes.push(`took ${unit} ${header.line} as the header, although it looks like data`);
  const gap = header.cells.length === 1 && body.find(({ afterBlank }) => afterBlank);
  if (gap) notes.push(`left out blank rows that may be missing values, the first above ${unit} ${gap.line}`);
  const last = body.at(-1);
  if (last && isFooter(last, header)) {
    notes.push(`kept ${unit} ${last.line} as a row, although it looks like a total or a footnote`);
  }
  return notes;
}

/** Maps each column's index to a unique name. A column with neither a heading nor a value is left out. */
export function nameColumns(header: TableRow, body: readonly TableRow[], notes: string[]): Map<number, string> {
  const headings = header.cells.map((cell) => cell.trim());
  const used = new Set<number>();
  for (const { cells } of body)
    for (const [at, cell] of cells.entries()) if (!headings[at] && isFilled(cell)) used.add(at);

  const reserved = new Set(headings);
  const lastSuffix = new Map<string, number>();
  const names = new Map<number, string>();
  for (const [at, heading] of headings.entries()) {
    if (heading === "" && !used.has(at)) continue;
    const stem = heading || `column_${at + 1}`;
    let suffix = lastSuffix.get(stem) ?? 1;
    let name = stem;
    if (heading === "" || lastSuffix.has(stem)) {
      while (reserved.has(name)) name = `${stem}_${++suffix}`;
      reserved.add(name);
      notes.push(
        `column ${at + 1} ${heading ? "repeats a heading" : "has no heading"}, so it is named ${quoted(name)}`,
      );
    }
    if (heading !== "") lastSuffix.set(stem, suffix);
    names.set(at, name);
  }
  return names;
}
