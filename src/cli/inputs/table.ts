import { formatCount } from "../../values/text.js";
import { countTitleRows, looksLikeData, nameColumns } from "./header.js";
import { InputFileError, type ParsedInput, plural, quoted } from "./parsed-input.js";
import { allRows, type CsvRow, findDelimiter, isFilled, sampleRows } from "./rows.js";

const MAX_CELLS = 10_000_000;
const MAX_DECIMALS = 20;

const roundTrips = (cell: string, write: (value: number) => string) =>
  /^-?[\d.]+$/.test(cell) && write(Number(cell)) === cell && Math.abs(Number(cell)) <= Number.MAX_SAFE_INTEGER;

/** Finds a cell that does not round-trip as a number, either plainly or with the column's fixed decimal places. */
function findNonNumericCell(filled: readonly string[]): string | undefined {
  const notPlain = filled.find((cell) => !roundTrips(cell, String));
  if (notPlain === undefined) return undefined;
  const places = Math.min(filled[0]?.split(".")[1]?.length ?? 0, MAX_DECIMALS);
  const notFixed = filled.filter((cell) => !roundTrips(cell, (value) => value.toFixed(places)));
  if (notFixed.length === 0) return undefined;
  return notFixed.find((cell) => !roundTrips(cell, String)) ?? notPlain;
}

const resemblesNumber = (cell: string) =>
  /^[\s(+\-−\p{Sc}.,]{0,4}\p{Nd}[\p{Nd}.,\s']{0,40}(e[+-]?\d+)?[\s)%\-\p{Sc}]{0,3}$/iu.test(cell);

/** A column is numeric only if every number would print exactly as the file has it, so that no digit is lost. */
function holdsNumbers(name: string, cells: readonly string[], delimiter: string, notes: string[]): boolean {
  const filled = cells.filter(isFilled);
  const blocker = findNonNumericCell(filled);
  if (blocker !== undefined) {
    if (filled.filter(resemblesNumber).length * 2 >= filled.length) {
      const why = resemblesNumber(blocker) ? "would not be the same as a number" : "is not a number";
      notes.push(`column ${quoted(name)} stays text, since ${quoted(blocker)} ${why}`);
    }
    return false;
  }
  // Spreadsheets use semicolons where the comma marks decimals, and there a point may group thousands.
  const withPoint = delimiter === ";" ? filled.filter((cell) => cell.includes(".")) : [];
  if (withPoint[0] && withPoint.every((cell) => /^-?[1-9]\d{0,2}\.\d{3}$/.test(cell))) {
    notes.push(`column ${quoted(name)} stays text, since the point in ${quoted(withPoint[0])} may group thousands`);
    return false;
  }
  return filled.length > 0;
}

function checkWidths(header: CsvRow, body: readonly CsvRow[], notes: string[]): void {
  const width = header.cells.length;
  const long = body.find(({ cells }) => cells.findLastIndex(isFilled) >= width);
  if (long) {
    const found = `${plural(long.cells.length, "cell")} at line ${long.line}`;
    const advice = "put quotes around a value that holds the separator, or add a heading";
    throw new InputFileError(`has ${found} but ${width} in its header at line ${header.line}; ${advice}`);
  }
  const headed = header.cells.findLastIndex(isFilled) + 1;
  const short = body.filter(({ cells }) => cells.length < headed);
  if (short[0]) {
    notes.push(`filled up ${plural(short.length, "short row")} with empty cells, the first at line ${short[0].line}`);
  }
}

function isFooter({ cells, afterBlank }: CsvRow, header: CsvRow): boolean {
  const [first = "", ...others] = cells.filter(isFilled);
  const alone = afterBlank && others.length === 0 && header.cells.filter(isFilled).length > 1;
  return alone || /^((grand|sub) ?)?(totals?|sum):?$/i.test(first.trim());
}

/** Parses delimited text into one object for each row. */
export function readTable(source: string, defaultDelimiter: string): ParsedInput {
  const notes: string[] = [];
  const unix = source.replace(/\r\n?/g, "\n");
  const [directive = "", declared] = /^"?sep=([^\n"])"?[,;\t]*$/im.exec(unix.slice(0, unix.indexOf("\n") + 1)) ?? [];
  // Remove Excel's `sep=` directive but keep its line break, so that line numbers still match the file.
  const text = unix.slice(directive.length);
  const isTsv = defaultDelimiter === "\t" && text.includes("\t");
  const found = findDelimiter(text, declared ? [declared] : isTsv ? ["\t"] : undefined);
  const delimiter = declared ?? found ?? defaultDelimiter;
  if (delimiter !== defaultDelimiter && !declared) notes.push(`took ${quoted(delimiter)} as the separator`);

  const sample = sampleRows(text, delimiter);
  const titles = sample.slice(0, found ? countTitleRows(sample) : 0);
  const rows = allRows(text, delimiter, sample[titles.length]);
  const header = rows.shift();
  if (!header) throw new InputFileError("is empty; it needs at least a header line");
  if (titles[0]) {
    const title = quoted(titles[0].cells.filter(isFilled).join(" "));
    notes.push(`skipped ${plural(titles.length, "row")} above the header at line ${header.line}, from ${title}`);
  }
  if (looksLikeData(header)) notes.push(`took line ${header.line} as the header, although it looks like data`);
  checkWidths(header, rows, notes);
  const last = rows.at(-1);
  if (last && isFooter(last, header))
    notes.push(`kept line ${last.line} as a row, although it looks like a total or a footnote`);

  const names = nameColumns(header, rows, notes);
  if (names.size * rows.length > MAX_CELLS) {
    throw new InputFileError(`has over ${formatCount(MAX_CELLS)} cells; split it, or pass a part of it`);
  }
  const columns = [...names].map(([at, name]) => {
    const cells = rows.map((row) => row.cells[at] ?? "");
    const numeric = holdsNumbers(name, cells, delimiter, notes);
    return { name, values: numeric ? cells.map((cell) => (isFilled(cell) ? Number(cell) : null)) : cells };
  });
  // Unlike an assignment, `fromEntries` makes an ordinary property of "__proto__".
  const value = rows.map((_, at) => Object.fromEntries(columns.map(({ name, values }) => [name, values[at]])));
  return { value, notes };
}
