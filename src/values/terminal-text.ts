import { styleText } from "node:util";
import { clip } from "./text.js";

/** Where text for a person goes, such as `process.stderr`. */
export interface TextStream {
  write(text: string): unknown;
  readonly isTTY?: boolean;
  readonly columns?: number;
  readonly rows?: number;
}

// Control characters other than tab and line feed, and the marks that reorder or break lines.
const UNSAFE = /[^\P{Cc}\t\n]|[\u2028-\u202e\u2066-\u2069]/gu;

/** Escapes the characters that a terminal would interpret, so that they are displayed instead. */
export function terminalText(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** Like `terminalText`, on one line of about `limit` characters at most. */
export function terminalLine(text: string, limit = 100): string {
  const start = clip(text.trimStart(), 4 * limit);
  return clip(terminalText(start.replace(/\s+/g, " ").trimEnd()), limit);
}

/** Whether the stream is a terminal whose cursor can be moved. */
export const isTerminal = (stream: TextStream): boolean => stream.isTTY === true && process.env.TERM !== "dumb";

export type Paint = (style: "bold" | "dim" | "red" | "green" | "yellow" | "cyan", text: string) => string;

export const unpainted: Paint = (_style, text) => text;

/** Colours text for a terminal, unless `NO_COLOR` is set. */
export function painter(stream: TextStream): Paint {
  if (!isTerminal(stream) || process.env.NO_COLOR) return unpainted;
  return (style, text) => styleText(style, text, { validateStream: false });
}
