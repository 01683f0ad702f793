// Gives each column of a sheet one type, where its text allows that.
import { quoted } from "../format.js";
import { holdsNumbers } from "../table/numbers.js";
import { isFilled } from "../table/rows.js";
import { isoDate, NO_VALUE, type SheetValue } from "./cells.js";

const LOCAL_DATE = /^\d{1,4}([./-]\d{1,2}[./-]|[ -]\p{L}{3,9}[ -])\d{2,4}\b/u;

export const isEmpty = (value: SheetValue): boolean =>
  value === null || (typeof value === "string" && !isFilled(value));

/** How to convert the column's text, if it stands for numbers or dates. */
function converterFor(name: string, filled: readonly SheetValue[], rules: number, notes: string[]) {
  const texts = filled.filter((value) => typeof value === "string");
  const others = filled.filter((value) => typeof value !== "string");
  const [first] = texts;
  if (first === undefined) return undefined;
  const column = `column ${quoted(name)}`;
  // Text in a sheet may have been typed in any locale.
  const numberRules = { rules, pointMayGroup: true };
  const isAllText = others.length === 0;
  if (others.every((value) => typeof value === "number")) {
    if (holdsNumbers(name, texts, numberRules, isAllText ? notes : [])) {
      notes.push(`${column} had numbers stored as text, which are now numbers`);
      return Number;
    }
  }
  if (others.every((value) => value instanceof Date) && texts.every(isoDate)) {
    notes.push(`${column} had dates stored as text, which are now dates`);
    return isoDate;
  }
  if (!isAllText) notes.push(`${column} has text, such as ${quoted(first)}, among values of another type`);
  else if (texts.every((text) => LOCAL_DATE.test(text))) {
    notes.push(`${column} stays text, although ${quoted(first)} looks like a date`);
  }
  return undefined;
}

/** As in a CSV file, an empty cell is `""` in a column of text, and `null` in any other. */
export function columnValues(name: string, values: readonly SheetValue[], rules: number, notes: string[]): unknown[] {
  const filled = values.filter((value) => !isEmpty(value) && value !== NO_VALUE);
  const convert = converterFor(name, filled, rules, notes);
  const isText = !convert && filled.every((value) => typeof value === "string");
  return values.map((value) => {
    if (value === NO_VALUE) return null;
    if (isText) return value ?? "";
    if (isEmpty(value)) return null;
    return convert && typeof value === "string" ? convert(value) : value;
  });
}
