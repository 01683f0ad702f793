import { formatCount } from "../../values/text.js";
import { countTitleRows, looksLikeData, nameColumns } from "./header.js";
import { plural, quoted, type Reading, Unreadable } from "./reading.js";
import { allRows, findDelimiter, isFilled, type Row, sampleRows } from "./records.js";

const MAX_CELLS = 10_000_000;
const MAX_PLACES = 20;

const writesBack = (cell: string, write: (value: number) => string) =>
  /^-?[\d.]+$/.test(cell) && write(Number(cell)) === cell && Math.abs(Number(cell)) <= Number.MAX_SAFE_INTEGER;

/** The cell that keeps a column from being numbers, written either plainly or all to the same decimal places. */
function oddCell(filled: readonly string[]): string | undefined {
  const notPlain = filled.find((cell) => !writesBack(cell, String));
  if (notPlain === undefined) return undefined;
  const places = Math.min(filled[0]?.split(".")[1]?.length ?? 0, MAX_PLACES);
  const notFixed = filled.filter((cell) => !writesBack(cell, (value) => value.toFixed(places)));
  if (notFixed.length === 0) return undefined;
  return notFixed.find((cell) => !writesBack(cell, String)) ?? notPlain;
}

const resemblesNumber = (cell: string) =>
  /^[\s(+\-−\p{Sc}.,]{0,4}\p{Nd}[\p{Nd}.,\s']{0,40}(e[+-]?\d+)?[\s)%\-\p{Sc}]{0,3}$/iu.test(cell);

/** A column becomes numbers only if each number would be written back just as it stands in the file. */
function holdsNumbers(name: string, cells: readonly string[], delimiter: string, notes: string[]): boolean {
  const filled = cells.filter(isFilled);
  const odd = oddCell(filled);
  if (odd !== undefined) {
    if (filled.filter(resemblesNumber).length * 2 >= filled.length) {
      const why = resemblesNumber(odd) ? "would not be the same as a number" : "is not a number";
      notes.push(`column ${quoted(name)} stays text, since ${quoted(odd)} ${why}`);
    }
    return false;
  }
  // Spreadsheets use semicolons where the comma marks decimals, and there a point may group thousands.
  const pointed = delimiter === ";" ? filled.filter((cell) => cell.includes(".")) : [];
  if (pointed[0] && pointed.every((cell) => /^-?[1-9]\d{0,2}\.\d{3}$/.test(cell))) {
    notes.push(`column ${quoted(name)} stays text, since the point in ${quoted(pointed[0])} may group thousands`);
    return false;
  }
  return filled.length > 0;
}

function checkWidths(header: Row, body: readonly Row[], notes: string[]): void {
  const width = header.cells.length;
  const long = body.find(({ cells }) => cells.findLastIndex(isFilled) >= width);
  if (long) {
    throw new Unreadable(
      `has ${plural(long.cells.length, "cell")} at line ${long.line} but ${width} in its header at line ${header.line}; put quotes around a value that holds the separator, or add a heading`,
    );
  }
  const headed = header.cells.findLastIndex(isFilled) + 1;
  const short = body.filter(({ cells }) => cells.length < headed);
  if (short[0]) {
    notes.push(`filled up ${plural(short.length, "short row")} with empty cells, the first at line ${short[0].line}`);
  }
}

function isFooter({ cells, afterBlank }: Row, header: Row): boolean {
  const [first = "", ...others] = cells.filter(isFilled);
  const alone = afterBlank && others.length === 0 && header.cells.filter(isFilled).length > 1;
  return alone || /^((grand|sub) ?)?(totals?|sum):?$/i.test(first.trim());
}

/** Reads delimited text into one object for each row. */
export function readTable(source: string, usual: string): Reading {
  const notes: string[] = [];
  const unix = source.replace(/\r\n?/g, "\n");
  const [directive = "", declared] = /^"?sep=([^\n"])"?[,;\t]*$/im.exec(unix.slice(0, unix.indexOf("\n") + 1)) ?? [];
  // The line itself stays, blank, so that line numbers are those of the file.
  const text = unix.slice(directive.length);
  const found = findDelimiter(
    text,
    declared ? [declared] : usual === "\t" && text.includes(usual) ? [usual] : undefined,
  );
  const delimiter = declared ?? found ?? usual;
  if (delimiter !== usual && !declared) notes.push(`took ${quoted(delimiter)} as the separator`);

  const sample = sampleRows(text, delimiter);
  const titles = sample.slice(0, found ? countTitleRows(sample) : 0);
  const rows = allRows(text, delimiter, sample[titles.length]);
  const header = rows.shift();
  if (!header) throw new Unreadable("is empty; it needs at least a header line");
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
    throw new Unreadable(`has over ${formatCount(MAX_CELLS)} cells; split it, or pass a part of it`);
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
