import { stat } from "node:fs/promises";
import { join } from "node:path";
import { withFileName } from "./errors.js";
import { findFiles } from "./find-files.js";
import { printable } from "./format.js";
import { type ReadContext, SizeBudget } from "./limits.js";
import { attachNotes, combine, firstNotes } from "./notes.js";
import type { ParsedInput } from "./parsed-input.js";
import { readFile } from "./read-file.js";
import { standardLabel } from "./text.js";

interface ReadPathOptions extends Omit<ReadContext, "budget"> {
  /** The absolute paths of files that a folder or a glob must not include. */
  readonly ignored?: readonly string[];
}

/** Reads a file, a folder or a glob. Each note and error starts with the path. */
export async function readPath(path: string, options: ReadPathOptions): Promise<ParsedInput> {
  const encoding = options.encoding === undefined ? undefined : standardLabel(options.encoding);
  const parsed = await withFileName(path, readAny(path, { ...options, encoding }));
  attachNotes(parsed);
  return { value: parsed.value, notes: firstNotes(parsed.notes).map((note) => `${printable(path)}: ${note}.`) };
}

async function readAny(path: string, { ignored = [], ...options }: ReadPathOptions): Promise<ParsedInput> {
  // A file that exists is never a pattern, whatever its name holds.
  const stats = await stat(path).catch((error: unknown) => (/[*?[{]/.test(path) ? undefined : Promise.reject(error)));
  if (stats && !stats.isDirectory()) return readFile(path, { ...options, budget: new SizeBudget(false) });

  const { folder, names, notes } = await findFiles(path, ignored);
  const context = { ...options, budget: new SizeBudget(true) };
  const files: [string, ParsedInput][] = [];
  for (const name of names) {
    const file = join(folder, name);
    files.push([name, await withFileName(file, readFile(file, context))]);
  }
  const all = combine("file", files);
  return { ...all, notes: [...notes, ...all.notes] };
}
