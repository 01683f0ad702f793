import { inspect } from "node:util";
import type { Hook } from "../core/hook.js";
import { validateReturn } from "../hooks/validation/validate-return.js";
import { JazError } from "../values/errors.js";
import { isTerminal, terminalText } from "../values/terminal-text.js";
import { withInstancesAsData } from "./agent-instances.js";
import { jsonText, NotJsonError } from "./json-text.js";
import { escapeInvisibleInJson } from "./terminal/invisible.js";

const NO_TRUNCATION = { depth: 100, maxArrayLength: null, maxStringLength: null };
const MAX_JSON_RETRIES = 2;
/** Matches the ANSI colour codes that `inspect` emits. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they start with one
const COLOUR_CODE = /(\x1b\[(?:[14]|2[24]|3[1-69]|90)m)/;

/** Formats a result in full: a string as it is, and anything else with `inspect`. */
function resultText(result: unknown, stream: NodeJS.WriteStream): string {
  const value = withInstancesAsData(result, NO_TRUNCATION.depth);
  if (typeof value === "string") return stream.isTTY ? terminalText(value) : value;
  const text = inspect(value, { ...NO_TRUNCATION, customInspect: false, breakLength: stream.columns || 80 });
  return stream.isTTY ? terminalText(text) : text;
}

/** Prints an abbreviated value. That is enough in the console, where `_` holds the whole value. */
export function printBriefly(value: unknown): void {
  const { stdout } = process;
  const colors = isTerminal(stdout) && !process.env.NO_COLOR;
  const text = inspect(value, { depth: 4, colors, breakLength: stdout.columns || 80 });
  // `inspect` escapes strings, but not error messages or function names, so escape all but its colour codes.
  const parts = text.split(COLOUR_CODE).map((part, at) => (colors && at % 2 ? part : terminalText(part)));
  stdout.write(`${parts.join("")}\n`);
}

export function printResult(value: unknown, json: boolean | undefined): void {
  const { stdout, stderr } = process;
  try {
    const text = json ? jsonFor(value, stdout) : resultText(value, stdout);
    stdout.write(text.endsWith("\n") ? text : `${text}\n`);
  } catch (error) {
    if (!(error instanceof NotJsonError)) throw error;
    // The user has paid for this result, so show it anyway.
    stderr.write(`${resultText(value, stderr)}\n`);
    throw new JazError(`The result above cannot be JSON, because ${error.message}; name a JSON type with --returns.`);
  }
}

/** Serializes a result. For a terminal, also escapes the invisible characters that JSON allows raw. */
function jsonFor(value: unknown, stream: NodeJS.WriteStream): string {
  const text = jsonText(value);
  return isTerminal(stream) ? escapeInvisibleInJson(text) : text;
}

/** A hook that sends a result back to the model, a limited number of times, if `--json` could not print it. */
export function requireJsonResult(): Hook {
  let refused = 0;
  return validateReturn((value) => {
    try {
      jsonText(value);
      return true;
    } catch (error) {
      if (!(error instanceof NotJsonError)) throw error;
      return refused++ >= MAX_JSON_RETRIES || `The result must be JSON data, but ${error.message}.`;
    }
  });
}
