import { isUtf8 } from "node:buffer";
import { HEADER } from "./header.js";

const NEWLINE = 10;
/** Just below the longest string that Node can make. */
const MAX_LINE_BYTES = 500 * 2 ** 20;

/** The state of a file's last line. */
export interface FileTail {
  /** The length of a last line that was only partly written. */
  tornBytes: number;
  /** Whether the last line is complete but has no newline. */
  lacksNewline: boolean;
}

const decoder = new TextDecoder();

/** The lines of a journal file, without a torn last one. */
export async function* linesIn(chunks: AsyncIterable<Buffer>, tail?: FileTail): AsyncGenerator<string> {
  let parts: Buffer[] = [];
  let bytes = 0;
  let sawText = false;
  let number = 0;
  for await (const chunk of chunks) {
    let from = 0;
    for (let to = chunk.indexOf(NEWLINE); to >= 0; from = to + 1, to = chunk.indexOf(NEWLINE, from)) {
      const line = Buffer.concat([...parts, chunk.subarray(from, to)]);
      number++;
      // A first line that is not UTF-8 is reported later, as "not a journal".
      if (sawText && !isUtf8(line)) throw new Error(`it is damaged at line ${number}, which is not UTF-8`);
      const text = decoder.decode(line);
      yield text;
      [parts, bytes, sawText] = [[], 0, sawText || text.trim() !== ""];
    }
    parts.push(chunk.subarray(from));
    bytes += chunk.length - from;
    if (bytes > MAX_LINE_BYTES) throw new Error(`it has a line of more than ${MAX_LINE_BYTES / 2 ** 20} MB`);
  }
  if (bytes === 0) return;
  const text = decoder.decode(Buffer.concat(parts));
  // A file whose only line is not part of a header is not a journal, and must not be truncated.
  const torn = !isJson(text) && (sawText || HEADER.startsWith(text));
  if (tail) Object.assign(tail, { tornBytes: torn ? bytes : 0, lacksNewline: !torn });
  if (!torn) yield text;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
