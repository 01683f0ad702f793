import { isUtf8 } from "node:buffer";
import { read } from "node:fs";
import { promisify } from "node:util";

const NEWLINE = 10;
const CHUNK_BYTES = 2 ** 20;
/** Just below the longest string that Node can make. */
const MAX_LINE_BYTES = 500 * 2 ** 20;

/** The state of a file's last line. */
export interface FileTail {
  /** The length of a last line that was only partly written. */
  tornBytes: number;
  /** Whether the last line is complete but has no newline. */
  lacksNewline: boolean;
}

export const cleanTail = (): FileTail => ({ tornBytes: 0, lacksNewline: false });

interface LineOptions {
  /** Is filled in once the last line has been read. */
  readonly tail?: FileTail;
  /** The first line to expect, for a file that a user named and that may hold anything. */
  readonly header?: string;
}

const decoder = new TextDecoder();

async function readAt(fd: number, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await promisify(read)(fd, Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

/** The first `size` bytes of a file. */
export async function* chunksOf(fd: number, size: number): AsyncGenerator<Buffer> {
  for (let at = 0; at < size; ) {
    const chunk = await readAt(fd, at, Math.min(CHUNK_BYTES, size - at));
    if (chunk.length === 0) return;
    at += chunk.length;
    yield chunk;
  }
}

/** Finds the state of the last line by reading backwards, which takes one byte if the file ends with a newline. */
export async function tailOf(fd: number, size: number): Promise<FileTail> {
  const parts: Buffer[] = [];
  for (let end = size; end > 0; ) {
    const start = Math.max(0, end - (end === size ? 1 : CHUNK_BYTES));
    const chunk = await readAt(fd, start, end - start);
    const newline = chunk.lastIndexOf(NEWLINE);
    parts.unshift(chunk.subarray(newline + 1));
    end = newline < 0 ? start : 0;
  }
  const last = Buffer.concat(parts);
  if (last.length === 0) return cleanTail();
  const text = decoder.decode(last);
  // The start of a number is JSON too.
  const torn = isCutShort(text) || /\d/.test(text.slice(-1));
  return { tornBytes: torn ? last.length : 0, lacksNewline: !torn };
}

/** The lines of a file of JSON lines, without a torn last one. */
export async function* linesIn(
  chunks: AsyncIterable<Buffer>,
  { tail, header }: LineOptions = {},
): AsyncGenerator<string> {
  let parts: Buffer[] = [];
  let bytes = 0;
  let pastHeader = header === undefined;
  let number = 0;
  for await (const chunk of chunks) {
    let from = 0;
    for (let to = chunk.indexOf(NEWLINE); to >= 0; from = to + 1, to = chunk.indexOf(NEWLINE, from)) {
      const line = Buffer.concat([...parts, chunk.subarray(from, to)]);
      number++;
      // A header that is not UTF-8 is left to the caller, who reports a file of the wrong kind.
      if (pastHeader && !isUtf8(line)) throw new Error(`it is damaged at line ${number}, which is not UTF-8`);
      const text = decoder.decode(line);
      yield text;
      [parts, bytes, pastHeader] = [[], 0, pastHeader || text.trim() !== ""];
    }
    parts.push(chunk.subarray(from));
    bytes += chunk.length - from;
    if (bytes > MAX_LINE_BYTES) throw new Error(`it has a line of more than ${MAX_LINE_BYTES / 2 ** 20} MB`);
  }
  if (bytes === 0) return;
  const text = decoder.decode(Buffer.concat(parts));
  // A file whose only line is not part of the header is of another kind, and must not be truncated.
  const torn = isCutShort(text) && (pastHeader || header?.startsWith(text) === true);
  if (tail) Object.assign(tail, { tornBytes: torn ? bytes : 0, lacksNewline: !torn });
  if (!torn) yield text;
}

/** Text with a carriage return inside is lines that something else has rewritten, and must not be dropped as torn. */
const isCutShort = (text: string) => !isJson(text) && !text.trim().includes("\r");

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
