import { yieldIfBusy } from "../core/yield-if-busy.js";
import { messageOf } from "../values/errors.js";
import { faultPosition } from "../values/json-error-position.js";
import { InputFileError } from "./errors.js";
import { plural, quoted } from "./format.js";
import type { ParsedInput } from "./parsed-input.js";

const SLICE_CHARS = 16_384;
/** A whole number token that has 16 digits before any point, or an exponent of three. */
const LONG_NUMBER = /(?<![\w.+-])-?(?:\d{16}[\d.eE+-]*|\d[\d.]*[eE]\+?\d{3,})/g;

function invalidJsonError(error: unknown, text: string, firstLine: number): InputFileError {
  const position = faultPosition(text, error);
  const rest = text.slice(position, position + 30).split(/[\r\n]/)[0] ?? "";
  const ended = text.slice(position).trim() === "";
  const before = ended ? text.trimEnd() : text.slice(0, position);
  const line = firstLine + before.split("\n").length - 1;
  if (ended) return new InputFileError(`is not valid JSON: it breaks off at line ${line}; check that it is complete`);
  const advice =
    /after JSON/.test(messageOf(error)) && /^[[{]/.test(rest)
      ? "one value a line needs a .jsonl file"
      : "mend it there";
  return new InputFileError(`is not valid JSON at line ${line}, at ${rest ? quoted(rest) : "its end"}; ${advice}`);
}

const losesPrecision = (number: string) =>
  /^-?\d+$/.test(number) ? !Number.isSafeInteger(Number(number)) : !Number.isFinite(Number(number));

/** Quotes each number in valid JSON that JavaScript cannot represent, and adds it to `quotedNumbers`. */
function quoteLargeNumbers(text: string, quotedNumbers: string[]): string {
  let [at, inString] = [0, false];
  return text.replace(LONG_NUMBER, (token, index: number) => {
    for (; at < index; at++) {
      if (text[at] === "\\") at++;
      else if (text[at] === '"') inString = !inString;
    }
    if (inString || !losesPrecision(token)) return token;
    quotedNumbers.push(token);
    return `"${token}"`;
  });
}

/** `JSON.parse`, except that a number that would be rounded becomes a string, and is added to `quotedNumbers`. */
export function parseExactJson(text: string, quotedNumbers: string[]): unknown {
  const value: unknown = JSON.parse(text);
  const exact = quoteLargeNumbers(text, quotedNumbers);
  return exact === text ? value : JSON.parse(exact);
}

function parse(text: string, firstLine: number, quotedNumbers: string[]): unknown {
  try {
    return parseExactJson(text, quotedNumbers);
  } catch (error) {
    throw invalidJsonError(error, text, firstLine);
  }
}

export const largeNumberNotes = ([first, ...others]: readonly string[]): string[] =>
  first === undefined
    ? []
    : [`kept ${plural(others.length + 1, "number")} as text, such as ${quoted(first)}, which is too large to be exact`];

export function readJson(text: string): ParsedInput {
  if (text.trim() === "") throw new InputFileError("is empty, so it holds no JSON value");
  const quotedNumbers: string[] = [];
  return { value: parse(text, 1, quotedNumbers), notes: largeNumberNotes(quotedNumbers) };
}

export async function readJsonLines(text: string): Promise<ParsedInput> {
  if (/^\s*[[{][ \t]*[\r\n]/.test(text)) {
    throw new InputFileError("has a value that goes on past its first line; JSON laid out that way needs a .json file");
  }
  const quotedNumbers: string[] = [];
  const value: unknown[] = [];
  let [number, pausedAt] = [0, 0];
  for (const { 1: line = "", index } of text.matchAll(/([^\r\n]*)(?:\r\n?|\n|$)/g)) {
    number++;
    if (line.trim() !== "") value.push(parse(line, number, quotedNumbers));
    if (index - pausedAt < SLICE_CHARS) continue;
    pausedAt = index;
    await yieldIfBusy();
  }
  return { value, notes: largeNumberNotes(quotedNumbers) };
}
