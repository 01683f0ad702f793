import { createReadStream } from "node:fs";
import { extname } from "node:path";
import type { Repl } from "../../core/repl.js";
import { checkNames } from "../../core/variables.js";
import { messageOf, UsageError } from "../../values/errors.js";
import { note } from "../report.js";
import { CONVERSATION_NAME } from "../variable-names.js";
import { readJson, readJsonLines } from "./json.js";
import { InputFileError, type ParsedInput, printable, quoted } from "./parsed-input.js";

const MAX_INPUT_MB = 50;
const MAX_NOTES = 10;

const MESSAGE_BY_CODE: Record<string, string> = {
  ENOENT: "does not exist; check the path",
  ENOTDIR: "does not exist; check the path",
  EISDIR: "is a folder; name a file in it",
  EACCES: "cannot be read; check its permissions",
  ERR_ENCODING_INVALID_ENCODED_DATA: "is binary or not UTF-8; save it as UTF-8 text (from a spreadsheet, as CSV UTF-8)",
};

async function readText(source: AsyncIterable<Buffer>, maxMb: number): Promise<string> {
  const chunks: Buffer[] = [];
  let left = maxMb * 1024 * 1024;
  try {
    // A pipe's size is not known in advance, so the limit is checked while reading.
    for await (const chunk of source) {
      left -= chunk.length;
      if (left < 0) throw new InputFileError(`is larger than ${maxMb} MB; split it, or pass a part of it`);
      chunks.push(chunk);
    }
    const bytes = Buffer.concat(chunks);
    if (bytes.includes(0)) throw new InputFileError(MESSAGE_BY_CODE.ERR_ENCODING_INVALID_ENCODED_DATA);
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    if (cause instanceof InputFileError) throw cause;
    const known = MESSAGE_BY_CODE[(cause as { code?: string }).code ?? ""];
    throw new InputFileError(known ?? `cannot be read: ${printable(messageOf(cause))}`, { cause });
  }
}

async function parseByExtension(text: string, extension: string): Promise<ParsedInput> {
  if (extension === ".json") return readJson(text);
  if (extension === ".jsonl" || extension === ".ndjson") return readJsonLines(text);
  if (extension !== ".csv" && extension !== ".tsv") return { value: text, notes: [] };
  const { readTable } = await import("./table.js");
  return readTable(text, extension === ".tsv" ? "\t" : ",");
}

function withFileName(name: string, error: unknown): unknown {
  if (!(error instanceof InputFileError)) return error;
  return new UsageError(`${printable(name)} ${error.message}.`, { cause: error.cause });
}

/** Reads a script or a config file as UTF-8. Error messages refer to it as `name`. */
export function readNamedText(name: string, source: AsyncIterable<Buffer>, maxMb: number): Promise<string> {
  return readText(source, maxMb).catch((error) => Promise.reject(withFileName(name, error)));
}

/** Reads and parses one `--input` file according to its extension. Each note and error names the file. */
export async function readInput(path: string): Promise<ParsedInput> {
  const name = printable(path);
  try {
    const text = await readText(createReadStream(path), MAX_INPUT_MB);
    const { value, notes } = await parseByExtension(text, extname(path).toLowerCase());
    const more = notes.length - MAX_NOTES;
    const shown = more > 1 ? [...notes.slice(0, MAX_NOTES), `${more} more notes are left out`] : notes;
    return { value, notes: shown.map((line) => `${name}: ${line}.`) };
  } catch (error) {
    throw withFileName(path, error);
  }
}

/** Reads the files of every `--input NAME=FILE`. All names are checked before any file is read. */
export async function readInputs(given: readonly string[], repl: Repl): Promise<Record<string, unknown>> {
  const files = new Map<string, string>();
  for (const pair of given) {
    const [, name, file] = /^([^=]+)=(.+)$/s.exec(pair) ?? [];
    if (!name || !file) throw new UsageError(`--input takes NAME=FILE, as in sales=sales.csv, not ${quoted(pair)}.`);
    if (name === "task") throw new UsageError('"task" is the name of the prompt; give the input another name.');
    if (name === CONVERSATION_NAME) throw new UsageError(`"${name}" names the earlier prompts; choose another name.`);
    if (files.has(name)) throw new UsageError(`Two inputs are named ${quoted(name)}; rename one.`);
    checkNames(repl, [name]);
    files.set(name, file);
  }
  const inputs: Record<string, unknown> = {};
  for (const [name, file] of files) {
    const { value, notes } = await readInput(file);
    for (const text of notes) note(text);
    inputs[name] = value;
  }
  return inputs;
}
