// A TSV file is often written with no quoting. Then a quotation mark that starts a cell is text, and a parser that takes
// it for quoting removes it, and swallows every cell and row up to the next one.
import { plural } from "../format.js";
import { findHeaderRow } from "./header.js";
import { isFilled, sampleRows, type TableRow } from "./rows.js";

/** From a quotation mark that starts a cell to the one that would close it, or to the end of the text. */
interface QuotedSpan {
  readonly start: number;
  readonly end: number;
  readonly content: string;
}

/** What the quotation marks of a file would do as quoting. */
interface QuoteSurvey {
  /** The first span of any kind. */
  first?: QuotedSpan;
  /** The spans that would join lines, or the cells of a TSV file. */
  readonly joining: QuotedSpan[];
  /** Whether a well-formed cell has `""` inside, which only a writer that quotes produces. */
  hasDoubled: boolean;
  /** Whether a mark stands where such a writer puts none. */
  hasStray: boolean;
}

function closingQuote(text: string, start: number): number {
  let at = text.indexOf('"', start + 1);
  while (at >= 0 && text[at + 1] === '"') at = text.indexOf('"', at + 2);
  return at < 0 ? text.length : at;
}

function surveyQuotes(text: string, delimiter: string): QuoteSurvey {
  const survey: QuoteSurvey = { joining: [], hasDoubled: false, hasStray: false };
  const isBoundary = (at: number) => at < 0 || at === text.length || text[at] === delimiter || text[at] === "\n";
  const joins = delimiter === "\t" ? /[\t\n]/ : /\n/;
  for (let start = text.indexOf('"'), end = 0; start >= 0; start = text.indexOf('"', end + 1)) {
    const opens = isBoundary(start - 1);
    end = opens ? closingQuote(text, start) : start;
    const isWellFormed = opens && isBoundary(end + 1);
    survey.hasStray ||= !isWellFormed;
    if (!opens) continue;
    const span = { start, end, content: text.slice(start + 1, end) };
    survey.first ??= span;
    survey.hasDoubled ||= isWellFormed && span.content.includes('""');
    if (joins.test(span.content)) survey.joining.push(span);
  }
  return survey;
}

const lineOf = (text: string, { start }: QuotedSpan) => text.slice(0, start).split("\n").length;

/** Whether every line that the span touches, from the header on, is a whole row without quoting. */
function coversWholeRows(text: string, span: QuotedSpan, header: TableRow, delimiter: string): boolean {
  // A first heading of two lines also starts above what looks like the header.
  if (span.start < header.offset && !span.content.includes(delimiter)) return false;
  const start = Math.max(header.offset, text.lastIndexOf("\n", span.start) + 1);
  const lines = text.slice(start, text.indexOf("\n", span.end) + 1 || text.length).split("\n");
  return lines.filter(isFilled).every((line) => line.split(delimiter).length === header.cells.length);
}

function looksLikeRows({ content }: QuotedSpan, delimiter: string, width: number): boolean {
  const wholeLines = content.split("\n").slice(1, -1);
  return width > 1 && wholeLines.length > 0 && wholeLines.every((line) => line.split(delimiter).length === width);
}

/** Decides whether quotation marks are quoting. Adds a note wherever that is in doubt and changes a value. */
export function usesQuoting(text: string, delimiter: string, rules: number, notes: string[]): boolean {
  const { first, joining, hasDoubled, hasStray } = surveyQuotes(text, delimiter);
  if (!first) return true;
  const sample = sampleRows(text, { delimiter, quote: false });
  const header = sample[findHeaderRow(sample, rules).titles];
  if (!header) return true;
  const width = header.cells.length;
  const isWholeWithout =
    width > 1 &&
    sample.every(({ cells }) => cells.findLastIndex(isFilled) < width) &&
    joining.every((span) => coversWholeRows(text, span, header, delimiter));

  const isTsv = delimiter === "\t";
  const showsQuoting = hasDoubled || header.cells.some((cell) => /^".*"$/.test(cell));
  if (isTsv && rules > 1 && !showsQuoting && (joining[0] ? isWholeWithout : hasStray)) {
    const why = joining[0]
      ? `as quoting the one at line ${lineOf(text, joining[0])} would join cells or rows`
      : "some stand where quoting puts none";
    notes.push(`took quotation marks as text, since ${why}; if they are quoting, quote the headings too, or use CSV`);
    return false;
  }
  // Quoting is the rule in CSV, so there only a cell that holds what looks like rows is in doubt.
  const doubtful = joining.filter(
    (span) => span.content.includes("\n") && (isTsv || isWholeWithout || looksLikeRows(span, delimiter, width)),
  );
  if (doubtful[0]) {
    const where = `${plural(doubtful.length, "place")}, the first at line ${lineOf(text, doubtful[0])}`;
    notes.push(`took several lines in quotes as one cell in ${where}; if that quote is a stray one, rows are missing`);
  } else if (isTsv && (hasStray || !showsQuoting)) {
    const removed = `removed the quotation marks around cells, the first at line ${lineOf(text, first)}`;
    notes.push(`${removed}; if they belong to the text, use CSV`);
  }
  return true;
}
