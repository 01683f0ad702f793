// The value of each cell, given its format and its formula.
import type { Cell, Sheet } from "hucre/xlsx";
import { plural, quoted } from "../parsed-input.js";
import { clockText } from "../table/clock-text.js";
import { addressOf, type WorkbookFacts } from "./archive.js";

/** Stands for an error or a formula with no result. It becomes `null`, but its row is not a blank one. */
export const NO_VALUE = Symbol("no value");

export type SheetValue = string | number | boolean | Date | null | typeof NO_VALUE;

const DAY_MS = 86_400_000;
const EPOCH_1904 = Date.UTC(1904, 0, 1);
const EPOCH_1900 = Date.UTC(1899, 11, 30);
/** Spreadsheets count a 29 February 1900, so the days before it are off by one. */
const FALSE_LEAP_DAY_MS = 60 * DAY_MS;
const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::[\d.]+)?)(Z|[+-]\d\d:\d\d)?)?$/;

/** The letters of a number format, without its literal text, colours and currencies. */
const codesOf = (format: string) => format.replace(/"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general/gi, "");

/** `ms` is the cell's number of days, in milliseconds. */
function dateOrTime(ms: number, format: string | undefined, { countsFrom1904 }: WorkbookFacts): SheetValue {
  // Some built-in date formats depend on the locale, and have no text.
  const codes = format === undefined ? "ymd" : codesOf(format);
  if (Number.isNaN(ms)) return NO_VALUE;
  if (!/[ymdhs]/i.test(codes)) return ms / DAY_MS;
  const showsDay = /[yd]|mmm/i.test(codes);
  // A format may also show just the time of a whole date.
  const isTime = showsDay ? !countsFrom1904 && ms > 0 && ms < DAY_MS : codes.includes("[") || ms < 366 * DAY_MS;
  if (isTime) return clockText(BigInt(ms), 3);
  return new Date(countsFrom1904 ? EPOCH_1904 + ms : EPOCH_1900 + ms + (ms < FALSE_LEAP_DAY_MS ? DAY_MS : 0));
}

/** The date that text such as `2024-03-31 02:30` stands for, in UTC unless it names a zone. */
export function isoDate(text: string): Date | undefined {
  const [, day, time = "00:00", zone = "Z"] = ISO_DATE.exec(text) ?? [];
  const date = new Date(`${day}T${time}${zone}`);
  // `Date` would take 30 February for a day in March.
  return day && !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day) ? date : undefined;
}

function formattedValue({ value, style }: Cell, facts: WorkbookFacts): SheetValue {
  const format = style?.numFmt;
  // The parser is told to count from 1904, which has no false leap day, so that the cell's number can be recovered.
  if (value instanceof Date) return dateOrTime(value.getTime() - EPOCH_1904, format, facts);
  if (format === undefined) return value;
  // A postal code is often a number with a format such as 00000.
  if (/^00+$/.test(format) && /^\d+$/.test(String(value))) return String(value).padStart(format.length, "0");
  // The strict form of the file format stores a date as text.
  return (typeof value === "string" && /[yd]/i.test(codesOf(format)) && isoDate(value)) || value;
}

/** Whether the results are placeholders. XlsxWriter, which pandas uses, stores 0 for every formula. */
export function hasPlaceholderResults(sheets: readonly Sheet[], { asksForCalculation }: WorkbookFacts): boolean {
  const isPlaceholder = ({ formula, value }: Cell) =>
    formula === undefined || !value || (value instanceof Date && value.getTime() === EPOCH_1904);
  return asksForCalculation && sheets.every(({ cells = new Map() }) => [...cells.values()].every(isPlaceholder));
}

/** The sheet's values by row and column. Adds a note for each kind of cell that has no value to give. */
export function valuesOf(sheet: Sheet, facts: WorkbookFacts & { uncalculated: boolean }, notes: string[]) {
  const grid: SheetValue[][] = sheet.rows;
  const [errors, formulas]: [string[], string[]] = [[], []];
  for (const [key, cell] of sheet.cells ?? []) {
    const [row, column] = key.split(",").map(Number) as [number, number];
    const cells = grid[row];
    if (!cells || column >= cells.length) continue;
    const lacksResult = cell.formula !== undefined && (cell.value === null || facts.uncalculated);
    if (cell.type === "error") errors.push(`${quoted(String(cell.value))} in ${addressOf(row, column)}`);
    else if (lacksResult) formulas.push(addressOf(row, column));
    cells[column] = cell.type === "error" || lacksResult ? NO_VALUE : formattedValue(cell, facts);
  }
  if (formulas[0]) {
    const advice = "to have the results, open the workbook in a spreadsheet program and save it";
    const what = `${plural(formulas.length, "formula")} with no saved result, the first in ${formulas[0]}`;
    notes.push(`gave null for ${what}; ${advice}`);
  }
  if (errors[0]) notes.push(`gave null for ${plural(errors.length, "error")}, the first being ${errors[0]}`);
  return grid;
}
