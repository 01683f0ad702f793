import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, UsageError } from "../values/errors.js";
import { JournalError } from "./errors.js";
import { linesIn } from "./storage/file-lines.js";
import { HEADER } from "./storage/header.js";
import { loadJournal } from "./storage/load.js";
import type { Trace } from "./trace.js";
import { traceOf } from "./tree.js";

/** Resolves the path immediately, so that a later change of working directory does not affect it. */
export function resolveTracePath(owner: string, path: string | URL): string {
  if (path instanceof URL && path.protocol === "file:") return fileURLToPath(path);
  if (typeof path !== "string" || path === "") throw new UsageError(`${owner} needs the path of a file.`);
  return resolve(path);
}

/** Reads a journal, even one that is being written, or an ATIF file of version 1.0 to 1.8. */
export async function readTrace(path: string | URL): Promise<Trace> {
  const file = resolveTracePath("readTrace", path);
  try {
    if (!(await isJournal(file))) return await (await import("./atif/files.js")).readAtif(file);
    const state = await loadJournal(file, linesIn(createReadStream(file, { highWaterMark: 2 ** 20 })));
    return state?.trace() ?? traceOf({ models: [], roots: [] });
  } catch (cause) {
    if (cause instanceof JournalError) throw cause;
    const missing = (cause as NodeJS.ErrnoException).code === "ENOENT";
    throw new JournalError(`${file} cannot be read: ${missing ? "there is no such file" : messageOf(cause)}.`, {
      cause,
    });
  }
}

async function isJournal(file: string): Promise<boolean> {
  const start = new TextDecoder().decode(Buffer.concat(await createReadStream(file, { end: 999 }).toArray()));
  return HEADER.startsWith(start) || /^\s*\{[^\n{]*"type": ?"jaz-ts journal"/.test(start);
}
