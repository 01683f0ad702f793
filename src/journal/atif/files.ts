import { readFile, realpath, stat } from "node:fs/promises";
import { dirname, resolve, sep } from "node:path";
import { messageOf } from "../../values/errors.js";
import { quote } from "../quote.js";
import type { Trace } from "../trace.js";
import { traceOf } from "../tree.js";
import { parseDocument } from "./document.js";
import { type AtifSource, readForeign } from "./read-foreign.js";
import { isOurs, readOwn } from "./read-own.js";

/** The file is parsed as one string, so it must stay below Node's limit for those. */
const MAX_BYTES = 500 * 2 ** 20;

async function jsonIn(file: string): Promise<unknown> {
  if ((await stat(file)).size > MAX_BYTES) throw new Error(`an ATIF file may have up to ${MAX_BYTES / 2 ** 20} MB`);
  const text = new TextDecoder().decode(await readFile(file));
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error(`it is neither a jaz-ts journal nor JSON in UTF-8, as ATIF is (${quote(messageOf(cause))})`);
  }
}

/** Throws the reason if the file is not ATIF. The Python JAZ writes several roots as a list. */
export async function readAtif(file: string): Promise<Trace> {
  const data = await jsonIn(file);
  const documents = (Array.isArray(data) ? data : [data]).map(parseDocument);
  const [first] = documents;
  if (first && documents.length === 1 && isOurs(first)) return traceOf(readOwn(first));

  const top = await realpath(file);
  const folder = dirname(top);
  const opened = new Set([top]);
  /** A trace is untrusted, so it may only refer to files in its own folder or below, and to each only once. */
  const opener =
    (from: string) =>
    async (path: string): Promise<AtifSource | undefined> => {
      const named = await realpath(resolve(dirname(from), path)).catch(() => "");
      const inside = named.startsWith(folder.endsWith(sep) ? folder : folder + sep);
      if (!inside || opened.has(named) || !(await stat(named)).isFile()) return undefined;
      opened.add(named);
      try {
        return { document: parseDocument(await jsonIn(named)), open: opener(named) };
      } catch (cause) {
        throw new Error(`it refers to ${quote(path)}, and ${messageOf(cause)}`, { cause });
      }
    };
  return traceOf(await readForeign(documents.map((document) => ({ document, open: opener(top) }))));
}
