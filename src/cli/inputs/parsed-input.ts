import { clip } from "../../values/text.js";

export interface ParsedInput {
  readonly value: unknown;
  /** Messages for standard error about the guesses that the parser made. */
  readonly notes: string[];
}

/** What is wrong with a file. The message, such as "is empty", is shown after the file's name. */
export class InputFileError extends Error {}

/** Escapes control and format characters, so that text from a file is safe to print. */
export const printable = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

export const quoted = (text: string): string => printable(JSON.stringify(clip(text, 60)));

/** Unlike the `plural` of hooks/format.ts, writes no thousands separators. */
export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
