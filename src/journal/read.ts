import { createReadStream } from "node:fs";
import { linesIn } from "../store/file/lines.js";
import { messageOf } from "../values/errors.js";
import { JournalError } from "./errors.js";
import { type JournalLocation, type ResolvedJournal, resolveJournal } from "./location.js";
import { HEADER } from "./storage/header.js";
import { loadJournal } from "./storage/load.js";
import type { Trace } from "./trace.js";
import { traceOf } from "./tree.js";

/** Reads a journal, even one that is being written, or an ATIF file of version 1.0 to 1.8. */
export async function readTrace(path: JournalLocation): Promise<Trace> {
  return readResolved(resolveJournal("readTrace", path));
}

export const readResolved = ({ name, storedLines }: ResolvedJournal): Promise<Trace> =>
  storedLines ? readStored(name, storedLines) : readFile(name);

async function readStored(name: string, lines: () => AsyncIterable<string>): Promise<Trace> {
  try {
    const state = await loadJournal(name, lines());
    if (!state) throw new Error("there is no such journal");
    return state.trace();
  } catch (cause) {
    if (cause instanceof JournalError) throw cause;
    throw new JournalError(`The journal ${name} cannot be read: ${messageOf(cause)}.`, { cause });
  }
}

async function readFile(file: string): Promise<Trace> {
  try {
    if (!(await isJournal(file))) return await (await import("./atif/files.js")).readAtif(file);
    const state = await loadJournal(
      file,
      linesIn(createReadStream(file, { highWaterMark: 2 ** 20 }), { header: HEADER }),
    );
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
  if (/^\s*\{"type":"jaz-ts conversation"/.test(start)) {
    throw new Error(
      "it is a conversation's file in a store; use the conversation's trace(), or jaz view ID --store FOLDER",
    );
  }
  return HEADER.startsWith(start) || /^\s*\{[^\n{]*"type": ?"jaz-ts journal"/.test(start);
}
