// Decides whether a column of text holds numbers.
import { quoted } from "../format.js";

const MAX_DECIMALS = 20;

type Notation = (cell: string, value: number) => boolean;

const decimalsOf = (cell: string) => Math.min(/\.(\d*)/.exec(cell)?.[1]?.length ?? 0, MAX_DECIMALS);
const isDecimal: Notation = (cell, value) => /^-?[\d.]+$/.test(cell) && Math.abs(value) <= Number.MAX_SAFE_INTEGER;

const isShortest: Notation = (cell, value) => isDecimal(cell, value) && String(value) === cell;

const hasDecimals =
  (places: number): Notation =>
  (cell, value) =>
    isDecimal(cell, value) && value.toFixed(places) === cell;

/** As in `1e-05`. An id such as `1e5` has no sign, and from `1.2E+11` up it may be a spreadsheet's rounding of an id. */
const isScientific: Notation = (cell, value) =>
  /^-?\d(\.\d+)?((e\+|[eE]-)\d{1,3}|E\+(0\d|10))$/.test(cell) &&
  value.toExponential(decimalsOf(cell)) === cell.toLowerCase().replace(/(?<=e.)0+(?=\d)/, "");

/** A number with no padding except the `.0` by which pandas marks a float. So `1.10` is not one. */
const isFloat: Notation = (cell, value) =>
  isShortest(cell, value) ||
  cell === "-0.0" ||
  (!/\.\d+0$/.test(cell) && hasDecimals(decimalsOf(cell))(cell, value)) ||
  isScientific(cell, value);

/** Finds a cell that shows that the column would lose something as numbers, such as a digit or a leading zero. */
function findNonNumeric(cells: readonly string[], rules: number): string | undefined {
  // A column has either no padding, or the same number of decimal places throughout.
  const [free, fixed] = [rules === 1 ? isShortest : isFloat, hasDecimals(decimalsOf(cells[0] ?? ""))];
  const notFree = cells.filter((cell) => !free(cell, Number(cell)));
  if (notFree.length === 0 || cells.every((cell) => fixed(cell, Number(cell)))) return undefined;
  return notFree.find((cell) => !fixed(cell, Number(cell))) ?? notFree[0];
}

const resemblesNumber = (cell: string) =>
  /^[\s(+\-−\p{Sc}.,]{0,4}\p{Nd}[\p{Nd}.,\s']{0,40}(e[+-]?\d+)?[\s)%\-\p{Sc}]{0,3}$/iu.test(cell);

interface NumberRules {
  readonly rules: number;
  /** Whether `1.234` may mean a thousand and more. */
  readonly pointMayGroup: boolean;
}

/** Whether a column's filled cells are numbers. If they only look like numbers, adds a note that says why not. */
export function holdsNumbers(name: string, cells: readonly string[], given: NumberRules, notes: string[]): boolean {
  const blocker = findNonNumeric(cells, given.rules);
  if (blocker !== undefined) {
    if (cells.filter(resemblesNumber).length * 2 >= cells.length) {
      const why = resemblesNumber(blocker) ? "would not be the same as a number" : "is not a number";
      notes.push(`column ${quoted(name)} stays text, since ${quoted(blocker)} ${why}`);
    }
    return false;
  }
  const withPoint = given.pointMayGroup ? cells.filter((cell) => cell.includes(".")) : [];
  if (withPoint[0] && withPoint.every((cell) => /^-?[1-9]\d{0,2}\.\d{3}$/.test(cell))) {
    notes.push(`column ${quoted(name)} stays text, since the point in ${quoted(withPoint[0])} may group thousands`);
    return false;
  }
  return cells.length > 0;
}
