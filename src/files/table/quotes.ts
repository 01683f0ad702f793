// A TSV file is often written with no quoting. Then a quotation mark that starts a cell is text, and a parser that takes
// it for quoting swallows every cell and row up to the next one.
import type { ReadContext } from "../limits.js";
import { InputFileError, plural } from "../parsed-input.js";
import { type CsvRow, parseRows } from "./rows.js";

const holds = ({ cells }: CsvRow, text: string) => cells.some((cell) => cell.includes(text));

/** Whether every line that quoting would join or shorten is a whole row without it. */
function splitsIntoWholeRows(withQuoting: readonly CsvRow[], without: readonly CsvRow[]): boolean {
  const width = without[0]?.cells.length ?? 0;
  const widthAt = new Map(withQuoting.map(({ line, cells }) => [line, cells.length]));
  const differing = without.filter(({ line, cells }) => widthAt.get(line) !== cells.length);
  return width > 1 && differing.length > 0 && differing.every(({ cells }) => cells.length === width);
}

interface QuotingOptions extends ReadContext {
  readonly delimiter: string;
  readonly header: CsvRow | undefined;
}

/** Parses the rows from the header on. Adds a note wherever a quotation mark may have joined rows, or was ignored. */
export function readRows(text: string, options: QuotingOptions, notes: string[]): CsvRow[] {
  const { delimiter, header, rules, budget } = options;
  const parse = (quote: boolean) => {
    const parsed = parseRows(text, { delimiter, quote }, header);
    if (parsed.full) budget.check("rows", Infinity);
    return parsed;
  };
  const { rows, brokenAt } = parse(true);
  const isTsv = delimiter === "\t";
  const joined = rows.filter((row) => holds(row, "\n"));
  const first = joined[0]?.line ?? brokenAt ?? (isTsv ? rows.find((row) => holds(row, "\t"))?.line : undefined);
  if (first === undefined) return rows;

  const unquoted = parse(false).rows;
  const mayBeUnquoted = splitsIntoWholeRows(rows, unquoted);
  // A writer that puts a heading in quotes uses quoting.
  const quotesHeadings = unquoted[0]?.cells.some((cell) => /^".*"$/.test(cell));
  if (isTsv && mayBeUnquoted && !quotesHeadings && rules > 1) {
    notes.push(`took quotation marks as text, since as quoting the one at line ${first} would join cells or rows`);
    return unquoted;
  }
  if (brokenAt !== undefined) {
    throw new InputFileError(`has a quote in the row at line ${brokenAt} that is never closed; close or remove it`);
  }
  // Quoting is the rule in CSV, so there only a cell that holds what looks like rows is in doubt.
  const swallowsRows = (row: CsvRow) => row.cells.some((cell) => looksLikeRows(cell, delimiter, row.cells.length));
  const doubtful = isTsv || mayBeUnquoted ? joined : joined.filter(swallowsRows);
  if (doubtful[0]) {
    const where = `${plural(doubtful.length, "row")}, the first at line ${doubtful[0].line}`;
    notes.push(`took several lines in quotes as one cell in ${where}; if that quote is a stray one, rows are missing`);
  }
  return rows;
}

function looksLikeRows(cell: string, delimiter: string, width: number): boolean {
  const wholeLines = cell.split("\n").slice(1, -1);
  return width > 1 && wholeLines.length > 0 && wholeLines.every((line) => line.split(delimiter).length === width);
}
