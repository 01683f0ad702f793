import { CsvError, parse } from "csv-parse/sync";
import { formatCount } from "../../values/text.js";
import { Unreadable } from "./reading.js";

/** A row of a file that is not blank. */
export interface Row {
  readonly cells: readonly string[];
  /** Where it starts in the text. */
  readonly offset: number;
  readonly line: number;
  readonly afterBlank: boolean;
}

const DELIMITERS = [";", "\t", ",", "|"];
const SAMPLE_ROWS = 50;
const MAX_ROWS = 2_000_000;

export const isFilled = (cell: string): boolean => cell.trim() !== "";

function recordsOf(text: string, delimiter: string, most: number): { records: string[][]; broken: boolean } {
  const options = { delimiter, record_delimiter: "\n", relax_column_count: true, relax_quotes: true };
  const upTo = (to: number) => (to === 0 ? [] : parse(text, { ...options, skip_empty_lines: true, to }));
  try {
    return { records: upTo(most), broken: false };
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    return { records: upTo(error.records as number), broken: true };
  }
}

/** Lines are counted here, since the parser takes several times as long when asked for them. */
function scan(text: string, delimiter: string, most: number, firstLine: number) {
  const { records, broken } = recordsOf(text, delimiter, most);
  const rows: Row[] = [];
  let [offset, line, afterBlank] = [0, firstLine, false];
  const passEmptyLines = () => {
    for (; text[offset] === "\n"; offset++, line++) afterBlank = true;
  };
  for (const cells of records) {
    passEmptyLines();
    const filled = cells.some(isFilled);
    if (filled) rows.push({ cells, offset, line, afterBlank });
    afterBlank = !filled;
    const lines = cells.reduce((sum, cell) => (cell.includes("\n") ? sum + cell.split("\n").length - 1 : sum), 1);
    for (const end = line + lines; line < end; line++) offset = text.indexOf("\n", offset) + 1 || text.length;
  }
  passEmptyLines();
  return { rows, full: records.length === most, brokenAt: broken ? line : undefined };
}

/** The first rows of text whose lines end in "\n". */
export const sampleRows = (text: string, delimiter: string): Row[] =>
  scan(text.slice(0, 1_000_000), delimiter, SAMPLE_ROWS * 4, 1).rows.slice(0, SAMPLE_ROWS);

/** Every row from the header on. The parser is slow on rows that are not as wide as the first one it sees. */
export function allRows(text: string, delimiter: string, { offset = 0, line = 1 }: Partial<Row> = {}): Row[] {
  const { rows, full, brokenAt } = scan(text.slice(offset), delimiter, MAX_ROWS + 1, line);
  if (full) throw new Unreadable(`has over ${formatCount(MAX_ROWS)} rows; split it, or pass a part of it`);
  if (brokenAt === undefined) return rows;
  throw new Unreadable(`has a quote in the row at line ${brokenAt} that is never closed; close or remove it`);
}

/** How well a delimiter makes a table of the first rows: the most rows of one width, and that width. */
function fitOf(text: string, delimiter: string): { rows: number; width: number } {
  const widths = sampleRows(text, delimiter).map(({ cells }) => cells.length);
  const start = widths.findIndex((width) => width > 1);
  const split = widths.filter((width) => width > 1);
  let best = { rows: 0, width: 0 };
  // In a file of one column, a few cells may happen to hold the character.
  if (start !== 0 && (split.length < 2 || split.length * 2 <= widths.length - start)) return best;
  for (const width of split) {
    const rows = split.filter((other) => other === width).length;
    if (rows > best.rows) best = { rows, width };
  }
  return best;
}

/** The delimiter that fits best, or none for a single column. A tie goes against commas, which also mark decimals. */
export function findDelimiter(text: string, allowed = DELIMITERS): string | undefined {
  const fits = allowed.map((delimiter) => ({ delimiter, ...fitOf(text, delimiter) })).filter(({ rows }) => rows > 0);
  return fits.sort((a, b) => b.rows - a.rows || b.width - a.width)[0]?.delimiter;
}
