import { CsvError, parse } from "csv-parse/sync";
import { LIMITS } from "../limits.js";

/** A non-blank row of a delimited file or a sheet. */
export interface CsvRow {
  readonly cells: readonly string[];
  /** The index in the text at which the row starts. */
  readonly offset: number;
  readonly line: number;
  readonly afterBlank: boolean;
}

interface CsvDialect {
  readonly delimiter: string;
  /** Whether a quotation mark starts a quoted cell. */
  readonly quote: boolean;
}

const DELIMITERS = [";", "\t", ",", "|"];
export const SAMPLE_ROWS = 50;

export const isFilled = (cell: string): boolean => cell.trim() !== "";

function recordsOf(text: string, dialect: CsvDialect, maxRecords: number): { records: string[][]; broken: boolean } {
  const options = { ...dialect, record_delimiter: "\n", relax_column_count: true, relax_quotes: true };
  const upTo = (to: number) => (to === 0 ? [] : parse(text, { ...options, skip_empty_lines: true, to }));
  try {
    return { records: upTo(maxRecords), broken: false };
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    return { records: upTo(error.records as number), broken: true };
  }
}

/** Parses up to `maxRecords` records. Lines are counted here, since csv-parse is several times slower if it does so. */
function scan(text: string, dialect: CsvDialect, maxRecords: number, firstLine: number) {
  const { records, broken } = recordsOf(text, dialect, maxRecords);
  const rows: CsvRow[] = [];
  let [offset, line, afterBlank] = [0, firstLine, false];
  const skipEmptyLines = () => {
    for (; text[offset] === "\n"; offset++, line++) afterBlank = true;
  };
  for (const cells of records) {
    skipEmptyLines();
    const filled = cells.some(isFilled);
    if (filled) rows.push({ cells, offset, line, afterBlank });
    afterBlank = !filled;
    const lines = cells.reduce((sum, cell) => (cell.includes("\n") ? sum + cell.split("\n").length - 1 : sum), 1);
    for (const end = line + lines; line < end; line++) offset = text.indexOf("\n", offset) + 1 || text.length;
  }
  skipEmptyLines();
  return { rows, full: records.length === maxRecords, brokenAt: broken ? line : undefined };
}

/** Parses the first few rows. Lines must end in "\n". */
export const sampleRows = (text: string, delimiter: string): CsvRow[] =>
  scan(text.slice(0, 1_000_000), { delimiter, quote: true }, SAMPLE_ROWS * 4, 1).rows.slice(0, SAMPLE_ROWS);

/** Parses from the header on, skipping titles: csv-parse is slow on rows whose width differs from its first row's. */
export function parseRows(text: string, dialect: CsvDialect, { offset = 0, line = 1 }: Partial<CsvRow> = {}) {
  // The header and one row more than the limit are enough to refuse the file.
  return scan(text.slice(offset), dialect, LIMITS.rows + 2, line);
}

/** Scores a delimiter on the first rows: returns the commonest row width, and how many rows have it. */
function scoreDelimiter(text: string, delimiter: string): { rows: number; width: number } {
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

/** The best delimiter, or undefined for a single column. Commas lose a tie, since they also mark decimals. */
export function findDelimiter(text: string, allowed = DELIMITERS): string | undefined {
  const scores = allowed.map((delimiter) => ({ delimiter, ...scoreDelimiter(text, delimiter) }));
  const usable = scores.filter(({ rows }) => rows > 0);
  return usable.sort((a, b) => b.rows - a.rows || b.width - a.width)[0]?.delimiter;
}
