// The matching rules of WikiTableQuestions, written anew, since its own evaluator is Python 2.

export interface Target {
  readonly text: string;
  /** The data set's reading of the text, such as "17.0" or "2010-xx-xx". */
  readonly canon: string;
}

interface Value {
  readonly normalized: string;
  readonly amount?: number;
  /** "year-month-day", with -1 for a part that is unknown. */
  readonly date?: string;
}

const TOLERANCE = 1e-6;
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const DATE = /^(\s*\+?\d+\s*|xx|xxxx)-(\s*\+?\d+\s*|xx)-(\s*\+?\d+\s*|xx)$/i;

/** Takes one footnote mark, citation or remark in brackets off the end, or the quotes from around the whole. */
function withoutDecoration(text: string): string {
  if (/[•♦†‡*#+]/.test(text.slice(-1))) return text.slice(0, -1);
  if (text.endsWith("]")) {
    const open = text.indexOf("[", text.lastIndexOf("]", text.length - 2) + 1);
    // At the very start, only a number in brackets is a citation.
    const start = open === 0 && !/^\[\d+\]$/.test(text) ? text.indexOf("[", 1) : open;
    if (start >= 0) return text.slice(0, start);
  }
  if (text.endsWith(")")) {
    const start = text.indexOf(" (", text.lastIndexOf(")", text.length - 2) + 1);
    if (start > 0) return text.slice(0, start);
  }
  return /^"[^"]*"$/.test(text) ? text.slice(1, -1) : text;
}

function normalize(original: string): string {
  let text = original
    .normalize("NFKD")
    .replace(/\p{Mn}/gu, "")
    .replace(/[‘’´`]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/[‐‑‒–—−]/g, "-");
  for (let before = ""; text !== before; text = withoutDecoration(text.trim())) before = text;
  return text.replace(/\.$/, "").replace(/\s+/g, " ").toLowerCase().trim();
}

function readValue({ text, canon }: Target): Value {
  const normalized = normalize(text);
  if (NUMBER.test(canon.trim()) && Number.isFinite(Number(canon))) return { normalized, amount: Number(canon) };
  const parts = DATE.exec(canon)?.slice(1) ?? [];
  const [year = -1, month = -1, day = -1] = parts.map((part) => (/x/i.test(part) ? -1 : Number(part)));
  if (month === -1 && day === -1) return year === -1 ? { normalized } : { normalized, amount: year };
  const isDate = month !== 0 && month <= 12 && day !== 0 && day <= 31;
  return isDate ? { normalized, date: `${year}-${month}-${day}` } : { normalized };
}

/** Of items that are the same number, date or text, the first. */
function distinct(items: readonly Target[]): Value[] {
  const values = new Map<string, Value>();
  for (const value of items.map(readValue)) {
    const key = JSON.stringify(value.amount ?? (value.date ? [value.date] : value.normalized));
    if (!values.has(key)) values.set(key, value);
  }
  return [...values.values()];
}

const matches = (target: Value, given: Value) =>
  target.normalized === given.normalized ||
  (target.date !== undefined && target.date === given.date) ||
  Math.abs((target.amount ?? Number.NaN) - (given.amount ?? Number.NaN)) < TOLERANCE;

/** Whether the answer has as many distinct items as the targets, and one that matches each. */
export function isCorrect(answer: readonly string[], targets: readonly Target[]): boolean {
  const [given, wanted] = [distinct(answer.map((text) => ({ text, canon: text }))), distinct(targets)];
  return given.length === wanted.length && wanted.every((target) => given.some((one) => matches(target, one)));
}
