// Formats text from a file for notes and error messages.

import { clip } from "../values/text.js";

/** Escapes control and format characters and line separators, so that text from a file is safe to print. */
export const printable = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

export const quoted = (text: string): string => printable(JSON.stringify(clip(text, 60)));

/** Unlike the `plural` of hooks/format.ts, writes no thousands separators. */
export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
