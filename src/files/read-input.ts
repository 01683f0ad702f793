import { fileURLToPath } from "node:url";
import { UsageError } from "../values/errors.js";
import { INPUT_RULES } from "../values/input-rules.js";
import { lazyImport } from "../values/lazy-import.js";
import { checkKeys } from "../values/options.js";

export interface ReadInputOptions {
  /** The encoding of text that has no byte-order mark, such as `"windows-1252"`. Default: UTF-8. */
  encoding?: string;
}

export interface FileInput {
  /** Rows, JSON, text, an `Image` or bytes. For a workbook, a folder or a glob, a record of those by name. */
  value: unknown;
  /** What was decided about the file, as sentences for the user. If `value` is an object, a model is shown them too. */
  notes: string[];
}

const loadReader = lazyImport(() => import("./read-path.js"));

/**
 * Reads a file, a folder or a glob as `jaz --input` does. Rejects with a `UsageError` that names the file and the cause.
 *
 * @example
 * const { value: orders, notes } = await readInput("orders.xlsx");
 */
export async function readInput(path: string | URL, options: ReadInputOptions = {}): Promise<FileInput> {
  checkKeys("readInput", options, ["encoding"]);
  const { encoding } = options;
  if (typeof (encoding ?? "") !== "string") throw new UsageError('encoding must be a name such as "windows-1252".');
  const name = path instanceof URL && path.protocol === "file:" ? fileURLToPath(path) : path;
  if (typeof name !== "string" || name === "") {
    throw new UsageError("readInput takes the path of a file or a folder, a glob, or a file URL.");
  }
  return (await loadReader()).readPath(name, { encoding, rules: INPUT_RULES });
}
