import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { messageOf, UsageError } from "../values/errors.js";
import { faultPosition } from "../values/json-error-position.js";
import { isPlainObject } from "../values/kinds.js";

/** The version of the files in the config folder. A file without one is of version 1. */
export const CONFIG_VERSION = 1;

export function configFolder(): string {
  return resolve(process.env.JAZ_CONFIG_DIR?.trim() || join(homedir(), ".jaz"));
}

export const malformedFileError = (path: string, problem: string): UsageError =>
  new UsageError(`${path} ${problem}; mend or remove that file.`);

/** Describes a JSON syntax error by line number. The parser's message quotes the text, which may hold a key. */
export function describeJsonError(text: string, error: Error): string {
  const position = Math.min(faultPosition(text, error), text.trimEnd().length);
  return `is not valid JSON at line ${text.slice(0, position).split(/\r\n?|\n/).length}`;
}

/** Reads the JSON object in a config file and checks its version. A missing or blank file counts as `{}`. */
export function readConfigFile(path: string): Record<string, unknown> {
  if (!existsSync(path)) return {};
  let text = "";
  let stored: unknown;
  try {
    text = new TextDecoder().decode(readFileSync(path));
    stored = JSON.parse(text.trimEnd() || "{}");
  } catch (error) {
    throw malformedFileError(
      path,
      error instanceof SyntaxError ? describeJsonError(text, error) : `cannot be read (${messageOf(error)})`,
    );
  }
  if (!isPlainObject(stored)) throw malformedFileError(path, "must hold a JSON object");
  const { version = CONFIG_VERSION } = stored;
  if (version === CONFIG_VERSION) return stored;
  if (!Number.isInteger(version) || Number(version) < 1)
    throw malformedFileError(path, "must have a whole number as its version");
  throw new UsageError(`${path} has version ${version}, which is from a later jaz-ts; upgrade to use it.`);
}
