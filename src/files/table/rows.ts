import { Readable } from "node:stream";
import { Parser } from "csv-parse";
import { parse } from "csv-parse/sync";

/** A non-blank row of a delimited file or a sheet. */
export interface TableRow {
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
const CHUNK_BYTES = 65_536;
/** The only error that is left is a quote that is never closed. */
const OPTIONS = {
  record_delimiter: "\n",
  relax_column_count: true,
  relax_quotes: true,
  skip_empty_lines: true,
  skip_records_with_error: true,
};

export const isFilled = (cell: string): boolean => cell.trim() !== "";

/** Gives each record its place in the text. csv-parse is several times slower if it counts the lines. */
class RowCollector {
  readonly rows: TableRow[] = [];
  private offset = 0;
  private afterBlank = false;

  constructor(
    private readonly text: string,
    /** The line at which the next record starts. */
    public line: number,
  ) {
    this.skipEmptyLines();
  }

  add(cells: string[]): void {
    const { text, offset, line, afterBlank } = this;
    const filled = cells.some(isFilled);
    if (filled) this.rows.push({ cells, offset, line, afterBlank });
    this.afterBlank = !filled;
    const lines = cells.reduce((sum, cell) => (cell.includes("\n") ? sum + cell.split("\n").length - 1 : sum), 1);
    for (; this.line < line + lines; this.line++) this.offset = text.indexOf("\n", this.offset) + 1 || text.length;
    this.skipEmptyLines();
  }

  private skipEmptyLines(): void {
    for (; this.text[this.offset] === "\n"; this.offset++, this.line++) this.afterBlank = true;
  }
}

/** Parses the first few rows. Lines must end in "\n". */
export function sampleRows(text: string, dialect: CsvDialect): TableRow[] {
  const collector = new RowCollector(text, 1);
  for (const cells of parse(text.slice(0, 1_000_000), { ...OPTIONS, ...dialect, to: SAMPLE_ROWS * 4 })) {
    collector.add(cells);
  }
  return collector.rows.slice(0, SAMPLE_ROWS);
}

/**
 * csv-parse builds an error for each record that is not as wide as the first, even if told to accept it, which takes
 * thirty times as long as parsing. It has no option against that, so it is made to expect the width that it finds.
 */
function expectAnyWidth(parser: Parser): void {
  const { state } = parser as { state?: { record?: unknown[] } };
  if (state) Object.defineProperty(state, "expectedRecordLength", { get: () => state.record?.length, set() {} });
}

function* chunksOf(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}

/** Parses from the header on. `checkCount` is told the number of rows so far, and throws to stop the parser. */
export async function parseRows(
  text: string,
  { header, ...dialect }: CsvDialect & { header: TableRow | undefined },
  checkCount: (rows: number) => void,
): Promise<{ rows: TableRow[]; unclosedAt: number | undefined }> {
  const rest = text.slice(header?.offset);
  const collector = new RowCollector(rest, header?.line ?? 1);
  let isUnclosed = false;
  const parser = new Parser({ ...OPTIONS, ...dialect }).on("skip", () => {
    isUnclosed = true;
  });
  expectAnyWidth(parser);
  for await (const cells of Readable.from(chunksOf(Buffer.from(rest))).pipe(parser)) {
    collector.add(cells);
    checkCount(collector.rows.length);
  }
  return { rows: collector.rows, unclosedAt: isUnclosed ? collector.line : undefined };
}

/** Scores a delimiter on the first rows: returns the commonest row width, and how many rows have it. */
function scoreDelimiter(text: string, delimiter: string): { rows: number; width: number } {
  const widths = sampleRows(text, { delimiter, quote: true }).map(({ cells }) => cells.length);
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
