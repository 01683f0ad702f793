// Measures a workbook before it is parsed, since the parser makes room for every cell up to the last that it meets.
import { basename } from "node:path/posix";
import { fromBufferPromise } from "yauzl";
import { readAll } from "../../values/read-all.js";
import { formatCount } from "../../values/text.js";
import { InputFileError } from "../errors.js";
import { LIMITS, type SizeBudget } from "../limits.js";

interface SheetExtent {
  rows: number;
  columns: number;
}

export interface WorkbookFacts {
  /** The range from A1 that holds the values of every sheet. Empty cells with a format may lie far beyond it. */
  readonly range: string;
  /** The positions of the sheets that have cells. The parser fails on any other, such as a chart. */
  readonly worksheets: number[];
  /** The XML of each of those sheets. */
  readonly sheetXml: string[];
  readonly countsFrom1904: boolean;
  /** XlsxWriter counts the days before 1900 back from 31 December 1899. openpyxl and LibreOffice count from the 30th. */
  readonly isFromXlsxWriter: boolean;
  /** Whether the program that wrote it asks for its formulas to be calculated when it is opened. */
  readonly asksForCalculation: boolean;
}

const ROW_OR_CELL = /<(?:[\w.-]+:)?(row|c)(?=[\s/>])([^<>]*)>/g;
const REFERENCE = /\sr\s*=\s*["']([A-Za-z]*)(\d+)/;

const columnNumber = (letters: string) =>
  [...letters.toUpperCase()].reduce((number, letter) => number * 26 + letter.charCodeAt(0) - 64, 0);

const columnLetters = (number: number): string =>
  number > 0 ? columnLetters(Math.floor((number - 1) / 26)) + String.fromCharCode(65 + ((number - 1) % 26)) : "";

/** The address of a cell, such as B3, from its indexes. */
export const addressOf = (row: number, column: number): string => `${columnLetters(column + 1)}${row + 1}`;

function extend(extent: SheetExtent, rows: number, columns: number): void {
  extent.rows = Math.max(extent.rows, rows);
  extent.columns = Math.max(extent.columns, columns);
}

/** Each cell of a sheet, numbered from 1, with the index at which its contents start if it has any. */
function* cellsIn(xml: string): Generator<{ row: number; column: number; contentsAt: number | undefined }> {
  let [row, column] = [0, 0];
  for (const { 0: tag, 1: name, 2: attributes = "", index } of xml.matchAll(ROW_OR_CELL)) {
    // A row or a cell with no reference follows the one before it.
    const [, letters, digits] = REFERENCE.exec(attributes) ?? [];
    if (name === "row") {
      [row, column] = [digits ? Number(digits) : row + 1, 0];
      continue;
    }
    column = letters ? columnNumber(letters) : column + 1;
    const isEmpty = attributes.endsWith("/") || xml.startsWith("</", index + tag.length);
    yield { row: digits ? Number(digits) : row, column, contentsAt: isEmpty ? undefined : index + tag.length };
  }
}

/** Returns the extent of all the cells in a part, and extends `filled` by those that have contents. */
function measureCells(xml: string, filled: SheetExtent): SheetExtent {
  const all = { rows: 0, columns: 0 };
  for (const { row, column, contentsAt } of cellsIn(xml)) {
    extend(all, row, column);
    if (contentsAt !== undefined) extend(filled, row, column);
  }
  return all;
}

/** The number that each cell stores, by its address. The parser gives only a `Date` for one with a date's format. */
export function storedNumbers(xml: string): Map<string, number> {
  const numbers = new Map<string, number>();
  const valueOrEnd = /<(?:[\w.-]+:)?v(?:\s[^<>]*)?>([^<]*)|<\/(?:[\w.-]+:)?c>|$/g;
  for (const { row, column, contentsAt } of cellsIn(xml)) {
    if (contentsAt === undefined) continue;
    valueOrEnd.lastIndex = contentsAt;
    const text = valueOrEnd.exec(xml)?.[1];
    if (text) numbers.set(addressOf(row - 1, column - 1), Number(text));
  }
  return numbers;
}

/** Decompresses each part within the budget. yauzl stops at a part that is longer than it declares. */
async function* partsOf(bytes: Buffer, budget: SizeBudget): AsyncGenerator<[path: string, xml: string]> {
  const zip = await fromBufferPromise(bytes);
  const entries = [];
  for await (const entry of zip.eachEntry()) entries.push(entry);
  const size = entries.reduce((sum, { uncompressedSize }) => sum + uncompressedSize, 0);
  budget.checkDecompressed(size);
  budget.spend("bytes", size);
  for (const entry of entries) {
    const part = await readAll(await zip.openReadStreamPromise(entry), () => {});
    yield [entry.fileName, part.toString("latin1")];
  }
}

const tagsIn = (xml: string, name: string) =>
  xml.match(new RegExp(`<(\\w+:)?${name}\\s("[^"<]*"|[^<>"])*>`, "g")) ?? [];
const attributeOf = (tag: string, name: string) => new RegExp(`[\\s:]${name}=["']([^"']*)`).exec(tag)?.[1];

function findWorksheets(workbook: string, relationships: string, xmlByName: ReadonlyMap<string, string>) {
  const worksheets = tagsIn(relationships, "Relationship").filter((tag) => /\/worksheet["']/.test(tag));
  const targetById = new Map(worksheets.map((tag) => [attributeOf(tag, "Id"), attributeOf(tag, "Target")]));
  const targets = tagsIn(workbook, "sheet").map((tag) => targetById.get(attributeOf(tag, "id")));
  const positions = targets.flatMap((target, at) => (target === undefined ? [] : at));
  // Each part is counted once against the limits.
  if (new Set(positions.map((at) => targets[at])).size < positions.length) throw new Error("two sheets share a part");
  if (positions.length === 0) throw new Error("it has no sheet with cells");
  return { worksheets: positions, sheetXml: positions.map((at) => xmlByName.get(basename(targets[at] ?? "")) ?? "") };
}

export async function surveyWorkbook(bytes: Buffer, budget: SizeBudget): Promise<WorkbookFacts> {
  const filled = { rows: 1, columns: 1 };
  const sheets: SheetExtent[] = [];
  let [settings, relationships] = ["", ""];
  const xmlByName = new Map<string, string>();
  for await (const [path, xml] of partsOf(bytes, budget)) {
    if (/[<:]sheetData\b/.test(xml)) {
      sheets.push(measureCells(xml, filled));
      xmlByName.set(basename(path), xml);
    } else if (/<(\w+:)?workbook\s/.test(xml)) settings = xml;
    else if (/\/relationships\/worksheet["']/.test(xml)) relationships = xml;
  }
  const last = addressOf(filled.rows - 1, filled.columns - 1);
  const spanned = (sheet: SheetExtent) => Math.min(sheet.rows, filled.rows) * Math.min(sheet.columns, filled.columns);
  if (sheets.reduce((sum, sheet) => sum + spanned(sheet), 0) > LIMITS.cells) {
    const problem = `spans over ${formatCount(LIMITS.cells)} cells, with values as far out as ${last}`;
    throw new InputFileError(`${problem}; delete any stray cells, or split it`);
  }
  return {
    range: `A1:${last}`,
    ...findWorksheets(settings, relationships, xmlByName),
    countsFrom1904: /\sdate1904=["'](1|true)/.test(settings),
    // It poses as this build of Excel 2007, which itself has no such dates.
    isFromXlsxWriter: /\srupBuild="4505"/.test(settings),
    asksForCalculation: /\sfullCalcOnLoad=["'](1|true)/.test(settings),
  };
}
