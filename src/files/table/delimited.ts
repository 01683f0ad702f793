import { InputFileError } from "../errors.js";
import { plural, quoted } from "../format.js";
import type { ReadContext } from "../limits.js";
import { findHeaderRow, hasClearHeader, headerNotes, nameColumns } from "./header.js";
import { holdsNumbers } from "./numbers.js";
import { usesQuoting } from "./quotes.js";
import { type ParsedTable, spendOnTable } from "./records.js";
import { findDelimiter, isFilled, parseRows, sampleRows, type TableRow } from "./rows.js";

function checkWidths(header: TableRow, body: readonly TableRow[], notes: string[]): void {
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

/**
 * Whether every row starts with a name that has no heading, as R's `write.table` writes it. A comma in each row may as
 * well be a decimal one, so without tabs the quotes that R puts around names are needed too.
 */
function hasRowNames(header: TableRow, body: readonly TableRow[], isLikeR: boolean): boolean {
  const width = header.cells.length + 1;
  if (!isLikeR || !body.every(({ cells }) => cells.length === width)) return false;
  // A separator at the end of each row also makes it one cell longer.
  const fillsLast = body.some(({ cells }) => isFilled(cells[width - 1] ?? ""));
  return fillsLast && new Set(body.map(({ cells }) => cells[0])).size === body.length;
}

/** Adds empty headings up to the width of the widest row. */
function widened(header: TableRow, body: readonly TableRow[]): TableRow {
  const length = body.reduce((widest, { cells }) => Math.max(widest, cells.length), header.cells.length);
  return { ...header, cells: Array.from({ length }, (_, at) => header.cells[at] ?? "") };
}

async function splitTable(text: string, delimiter: string, { budget, rules }: ReadContext, notes: string[]) {
  const quote = usesQuoting(text, delimiter, rules, notes);
  const sample = sampleRows(text, { delimiter, quote });
  const hasColumns = !quote || findDelimiter(text, [delimiter]) !== undefined;
  const { titles, wider } = hasColumns ? findHeaderRow(sample, rules) : { titles: 0 };
  const start = sample[titles];
  if (!wider && !hasClearHeader(sample, titles)) {
    const why = `line ${sample[0]?.line} names too few columns and line ${start?.line} looks like data`;
    throw new InputFileError(`has no clear header: ${why}; make the first line name every column`);
  }
  const headings = start?.cells.filter(isFilled).length ?? 0;
  const { rows: body, unclosedAt } = await parseRows(text, { delimiter, quote, header: start }, (rows) => {
    budget.check("rows", rows - 1);
    budget.check("cells", (rows - 1) * headings);
  });
  if (unclosedAt !== undefined) {
    throw new InputFileError(`has a quote in the row at line ${unclosedAt} that is never closed; close or remove it`);
  }
  let header = body.shift();
  if (!header) throw new InputFileError("is empty; it needs at least a header line");
  notes.push(...headerNotes({ titles: sample.slice(0, titles), header, body, wider }, "line"));
  const startsQuoted = sample.slice(titles).every(({ offset }) => text[offset] === '"');
  if (wider) header = widened(header, body);
  else if (hasRowNames(header, body, delimiter === "\t" || startsQuoted)) {
    notes.push("took the first cell of each row as its name, since the header is one cell short, as R writes it");
    header = { ...header, cells: ["", ...header.cells] };
  }
  checkWidths(header, body, notes);
  return { header, body };
}

export async function readDelimited(
  source: string,
  defaultDelimiter: string,
  context: ReadContext,
): Promise<ParsedTable> {
  const notes: string[] = [];
  const unix = source.replace(/\r\n?/g, "\n");
  const [directive = "", declared] = /^"?sep=([^\n"])"?[,;\t]*$/im.exec(unix.slice(0, unix.indexOf("\n") + 1)) ?? [];
  // Remove Excel's `sep=` directive but keep its line break, so that line numbers still match the file.
  const text = unix.slice(directive.length);
  const isTsv = defaultDelimiter === "\t" && text.includes("\t");
  const delimiter = declared ?? (isTsv ? "\t" : findDelimiter(text)) ?? defaultDelimiter;
  if (delimiter !== defaultDelimiter && !declared) notes.push(`took ${quoted(delimiter)} as the separator`);

  const { header, body: rows } = await splitTable(text, delimiter, context, notes);
  const names = nameColumns(header, rows, notes);
  spendOnTable(context.budget, rows.length, names.size);
  // Spreadsheets use semicolons where the comma marks decimals, and there a point may group thousands.
  const numberRules = { rules: context.rules, pointMayGroup: delimiter === ";" };
  const columns = [...names].map(([at, name]) => {
    const cells = rows.map((row) => row.cells[at] ?? "");
    const numeric = holdsNumbers(name, cells.filter(isFilled), numberRules, notes);
    return { name, values: numeric ? cells.map((cell) => (isFilled(cell) ? Number(cell) : null)) : cells };
  });
  return { columns, rows: rows.length, notes };
}
