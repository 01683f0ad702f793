// The value of each cell, given its format and its formula.
import type { Cell, Sheet } from "hucre/xlsx";
import { cached } from "../../values/once.js";
import { plural, quoted } from "../format.js";
import { clockText } from "../table/clock-text.js";
import { addressOf, storedNumbers, type WorkbookFacts } from "./archive.js";

/** Stands for an error or a formula with no result. It becomes `null`, but its row is not a blank one. */
export const NO_VALUE = Symbol("no value");

export type SheetValue = string | number | boolean | Date | null | typeof NO_VALUE;

const DAY_MS = 86_400_000;
const EPOCH_1904 = Date.UTC(1904, 0, 1);
const EPOCH_1900 = Date.UTC(1899, 11, 30);
/** Spreadsheets count a 29 February 1900, so the days before it are off by one. */
const FALSE_LEAP_DAY_MS = 60 * DAY_MS;
const [FIRST_DATE, END_OF_DATES] = [Date.parse("0001-01-01"), Date.UTC(10_000, 0, 1)];
const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::[\d.]+)?)(Z|[+-]\d\d:\d\d)?)?$/;

/** The letters of a number format, without its literal text, colours and currencies. */
const codesOf = (format: string) => format.replace(/"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general/gi, "");

/** The parser also takes the letters of a unit, as in `0.00 USD`, for those of a date. */
const isDateFormat = (codes: string) => /[ymdhs]/i.test(codes) && !/[0#]/.test(codes.replace(/s\]?[.,]0+|;.*/gi, ""));

/** `ms` is the cell's number of days, in milliseconds. Undefined if no spreadsheet has such a date. */
function dateOrTime(ms: number, codes: string, facts: WorkbookFacts): Date | string | undefined {
  const { countsFrom1904, isFromXlsxWriter } = facts;
  if (Number.isNaN(ms)) return undefined;
  const showsDay = /[yd]|mmm/i.test(codes);
  // A format may also show just the time of a whole date.
  const isTime = showsDay ? !countsFrom1904 && ms > 0 && ms < DAY_MS : codes.includes("[") || ms < 366 * DAY_MS;
  if (isTime) return clockText(BigInt(ms), 3);
  const isDayShort = ms < FALSE_LEAP_DAY_MS && (ms >= 0 || isFromXlsxWriter);
  const time = countsFrom1904 ? EPOCH_1904 + ms : EPOCH_1900 + ms + (isDayShort ? DAY_MS : 0);
  return time >= FIRST_DATE && time < END_OF_DATES ? new Date(time) : undefined;
}

/** The date that text such as `2024-03-31 02:30` stands for, in UTC unless it names a zone. */
export function isoDate(text: string): Date | undefined {
  const [, day, time = "00:00", zone = "Z"] = ISO_DATE.exec(text) ?? [];
  const date = new Date(`${day}T${time}${zone}`);
  // `Date` would take 30 February for a day in March.
  return day && !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day) ? date : undefined;
}

function formattedValue({ value, style }: Cell): SheetValue {
  const format = style?.numFmt;
  if (format === undefined) return value;
  // A postal code is often a number with a format such as 00000.
  if (/^00+$/.test(format) && /^\d+$/.test(String(value))) return String(value).padStart(format.length, "0");
  // The strict form of the file format stores a date as text.
  return (typeof value === "string" && /[yd]/i.test(codesOf(format)) && isoDate(value)) || value;
}

/** XlsxWriter, which pandas uses, stores 0 for a formula unless it is given the result. */
const isZero = ({ value }: Cell) => value === 0 || (value instanceof Date && value.getTime() === EPOCH_1904);

/** Whether all the results of formulas are placeholders. */
export function hasPlaceholderResults(sheets: readonly Sheet[], { asksForCalculation }: WorkbookFacts): boolean {
  const isPlaceholder = (cell: Cell) => cell.formula === undefined || !cell.value || isZero(cell);
  return asksForCalculation && sheets.every(({ cells = new Map() }) => [...cells.values()].every(isPlaceholder));
}

const RECALCULATE = "to have the results, open the workbook in a spreadsheet program and save it";

/** Each note is given the number of such cells in a sheet, and the first of them. */
const CELL_NOTES = {
  noResult: (count: number, first: string) =>
    `gave null for ${plural(count, "formula")} with no saved result, the first in ${first}; ${RECALCULATE}`,
  zeroResult: (count: number, first: string) =>
    `kept the saved 0 of ${plural(count, "formula")}, the first in ${first}, which may never have been calculated; ${RECALCULATE}`,
  error: (count: number, first: string) => `gave null for ${plural(count, "error")}, the first being ${first}`,
  notDate: (count: number, first: string) =>
    `kept the number in ${plural(count, "cell")} with a date's format, the first in ${first}, since it is out of range for a date`,
  earlyDate: (count: number, first: string) =>
    `has ${plural(count, "date")} before 1900, the first in ${first}, which may be a day off, since programs count them differently`,
};

interface SheetFacts extends WorkbookFacts {
  readonly uncalculated: boolean;
  readonly xml: string;
}

/** The sheet's values by row and column. Adds a note for each kind of cell whose value is missing or in doubt. */
export function valuesOf(sheet: Sheet, facts: SheetFacts, notes: string[]): SheetValue[][] {
  const found = new Map<keyof typeof CELL_NOTES, { count: number; first: string }>();
  const report = (kind: keyof typeof CELL_NOTES, first: string) =>
    cached(found, kind, () => ({ count: 0, first })).count++;
  let numbers: Map<string, number> | undefined;

  const dateValue = (parsed: Date, format: string | undefined, address: string): SheetValue => {
    // The parser is told to count from 1904, which has no false leap day, so that the cell's number can be recovered.
    const ms = parsed.getTime() - EPOCH_1904;
    // Some built-in date formats depend on the locale, and have no text.
    const codes = format === undefined ? "ymd" : codesOf(format);
    const date = isDateFormat(codes) ? dateOrTime(ms, codes, facts) : undefined;
    if (date instanceof Date && date.getUTCFullYear() < 1900 && !facts.countsFrom1904) report("earlyDate", address);
    if (date !== undefined) return date;
    if (isDateFormat(codes)) report("notDate", address);
    numbers ??= storedNumbers(facts.xml);
    const number = numbers.get(address) ?? ms / DAY_MS;
    return Number.isNaN(number) ? NO_VALUE : number;
  };
  const cellValue = (cell: Cell, address: string): SheetValue => {
    const isFormula = cell.formula !== undefined;
    if (cell.type === "error") {
      report("error", `${quoted(String(cell.value))} in ${address}`);
      return NO_VALUE;
    }
    if (isFormula && (cell.value === null || facts.uncalculated)) {
      report("noResult", address);
      return NO_VALUE;
    }
    if (isFormula && facts.asksForCalculation && isZero(cell)) report("zeroResult", address);
    return cell.value instanceof Date ? dateValue(cell.value, cell.style?.numFmt, address) : formattedValue(cell);
  };

  const grid: SheetValue[][] = sheet.rows;
  for (const [key, cell] of sheet.cells ?? []) {
    const [row, column] = key.split(",").map(Number) as [number, number];
    const cells = grid[row];
    if (cells && column < cells.length) cells[column] = cellValue(cell, addressOf(row, column));
  }
  for (const [kind, { count, first }] of found) notes.push(CELL_NOTES[kind](count, first));
  return grid;
}
