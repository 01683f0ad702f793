import type { ReadContext } from "../limits.js";
import { InputFileError, type ParsedInput, plural, quoted } from "../parsed-input.js";
import { countTitleRows, hasClearHeader, headerNotes, nameColumns } from "./header.js";
import { holdsNumbers } from "./numbers.js";
import { readRows } from "./quotes.js";
import { spendOnTable, toRecords } from "./records.js";
import { type CsvRow, findDelimiter, isFilled, sampleRows } from "./rows.js";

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

/** Parses delimited text into one object for each row. */
export function readDelimited(source: string, defaultDelimiter: string, context: ReadContext): ParsedInput {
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
  if (!hasClearHeader(sample, titles.length)) {
    const why = `line ${titles[0]?.line} names too few columns and line ${sample[titles.length]?.line} looks like data`;
    throw new InputFileError(`has no clear header: ${why}; make the first line name every column`);
  }
  const rows = readRows(text, { ...context, delimiter, header: sample[titles.length] }, notes);
  const header = rows.shift();
  if (!header) throw new InputFileError("is empty; it needs at least a header line");
  notes.push(...headerNotes({ titles, header, body: rows }, "line"));
  checkWidths(header, rows, notes);

  const names = nameColumns(header, rows, notes);
  spendOnTable(context.budget, rows.length, names.size);
  // Spreadsheets use semicolons where the comma marks decimals, and there a point may group thousands.
  const numberRules = { rules: context.rules, pointMayGroup: delimiter === ";" };
  const columns = [...names].map(([at, name]) => {
    const cells = rows.map((row) => row.cells[at] ?? "");
    const numeric = holdsNumbers(name, cells.filter(isFilled), numberRules, notes);
    return { name, values: numeric ? cells.map((cell) => (isFilled(cell) ? Number(cell) : null)) : cells };
  });
  return { value: toRecords(columns, rows.length), notes };
}
