import { inspect } from "node:util";
import type { Hook } from "../core/hook.js";
import { validateReturn } from "../hooks/validation/validate-return.js";
import { JazError } from "../values/errors.js";
import { isTerminal, terminalText } from "../values/terminal-text.js";
import { jsonText, NotJson } from "./json-text.js";

const WHOLE = { depth: 100, maxArrayLength: null, maxStringLength: null };
const SECOND_CHANCES = 2;
/** The codes that `inspect` colours with. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they start with one
const COLOUR = /(\x1b\[(?:[14]|2[24]|3[1-69]|90)m)/;

/** A result for a person: text as it is, and anything else as Node shows it, with nothing left out. */
function resultText(value: unknown, stream: NodeJS.WriteStream): string {
  if (typeof value === "string") return stream.isTTY ? terminalText(value) : value;
  const text = inspect(value, { ...WHOLE, customInspect: false, breakLength: stream.columns || 80 });
  return stream.isTTY ? terminalText(text) : text;
}

/** For the console, where the whole value is at hand as `_`. */
export function printBriefly(value: unknown): void {
  const { stdout } = process;
  const colors = isTerminal(stdout) && !process.env.NO_COLOR;
  const text = inspect(value, { depth: 4, colors, breakLength: stdout.columns || 80 });
  // Strings come escaped, but error messages and function names do not.
  const parts = text.split(COLOUR).map((part, at) => (colors && at % 2 ? part : terminalText(part)));
  stdout.write(`${parts.join("")}\n`);
}

export function printResult(value: unknown, json: boolean | undefined): void {
  const { stdout, stderr } = process;
  try {
    const text = json ? jsonFor(value, stdout) : resultText(value, stdout);
    stdout.write(text.endsWith("\n") ? text : `${text}\n`);
  } catch (error) {
    if (!(error instanceof NotJson)) throw error;
    // It has been paid for.
    stderr.write(`${resultText(value, stderr)}\n`);
    throw new JazError(`The result above cannot be JSON, because ${error.message}; name a JSON type with --returns.`);
  }
}

/** JSON leaves some characters that a terminal obeys as they are, though it can escape them. */
function jsonFor(value: unknown, stream: NodeJS.WriteStream): string {
  const text = jsonText(value);
  if (!isTerminal(stream)) return text;
  return text.replace(/[\p{Cc}\p{Cf}]/gu, (character) =>
    character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
}

/** Gives the model a chance to mend a result that `--json` could not print. */
export function askForJson(): Hook {
  let refused = 0;
  return validateReturn((value) => {
    try {
      jsonText(value);
      return true;
    } catch (error) {
      if (!(error instanceof NotJson)) throw error;
      return refused++ >= SECOND_CHANCES || `The result must be JSON data, but ${error.message}.`;
    }
  });
}
