// Chooses the parser for one file, by its first bytes and its extension.

import { createReadStream } from "node:fs";
import { extname } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding.js";
import { MAX_IMAGE_BYTES, mediaTypeOf } from "../values/image.js";
import { readAll } from "../values/read-all.js";
import { gunzip, isGzip, startsWith } from "./bytes.js";
import { InputFileError } from "./errors.js";
import { readJson, readJsonLines } from "./json.js";
import { MB, type ReadContext } from "./limits.js";
import { combine } from "./notes.js";
import type { ParsedInput } from "./parsed-input.js";
import { batchesOf, toRecords } from "./table/records.js";
import { decodeText, encodingNotes, nameTheEncoding, notTextError } from "./text.js";
import { parseInThread, parseTableInThread } from "./thread.js";

/** A table up to this length is parsed sooner than a thread starts. */
const MAX_INLINE_CHARS = 32_768;
const WORKBOOKS = [".xlsx", ".xlsm"];
/** With these extensions, a file that cannot be decoded is an error. With any other it is binary. */
const TEXTS = ".csv .tsv .json .jsonl .ndjson .txt .md .log .xml .html .htm .yaml .yml .toml .ini .sql".split(" ");
const ADVICE_FOR_BINARY: readonly [extensions: RegExp, advice: string][] = [
  [/^\.(xls|xlsb|ods|numbers)$/, "to have its sheets read, save it as .xlsx"],
  [/^\.(heic|avif|tiff?|bmp)$/, "to have it shown as an image, save it as PNG or JPEG"],
  [/^\.(zip|tar|tgz|7z|bz2|xz|zst)$/, "to have what is in it read, unpack it"],
  [/^\.(pdf|docx?|pptx?)$/, "its text is not extracted"],
];

export async function readFile(path: string, context: ReadContext): Promise<ParsedInput> {
  const { budget } = context;
  const stored = await readAll(createReadStream(path), (size) => budget.check("bytes", size));
  const bytes = isGzip(stored) ? await gunzip(stored, budget) : stored;
  // Input rules 1 did not support gzip, so under them an `a.csv.gz` that is already decompressed is plain text.
  const keepsName = context.rules === 1 && bytes === stored;
  const extension = extname(keepsName ? path : path.replace(/\.gz(ip)?$/i, "")).toLowerCase();
  const mediaType = mediaTypeOf(bytes.toString("base64", 0, 12));
  const isWorkbook = WORKBOOKS.includes(extension);
  const isParquet = extension === ".parquet" || startsWith(bytes, "PAR1\x15");
  const claimed = isWorkbook ? "a workbook" : isParquet ? "Parquet" : mediaType && "an image";

  // Each of those formats has NUL bytes, which text has only in UTF-16.
  const isBinary = claimed && (bytes.length === 0 ? context.rules > 1 : bytes.includes(0) && !getBOMEncoding(bytes));
  const text = isBinary ? undefined : decodeText(bytes, context.encoding);
  if (text !== undefined) {
    budget.spend("bytes", bytes.length);
    const { value, notes } = await parseText(text, extension, context);
    const mistaken = claimed && !TEXTS.includes(extension) ? [`is given as text, since it is not ${claimed}`] : [];
    return { value, notes: [...mistaken, ...encodingNotes(bytes, context.encoding), ...notes] };
  }
  // These two count their own size, since they are compressed inside.
  if (isWorkbook) return combine("sheet", await parseInThread({ format: "workbook", bytes }, context));
  if (isParquet) return (await import("./parquet/parquet.js")).readParquet(bytes, context);
  budget.spend("bytes", bytes.length);

  if (mediaType && !TEXTS.includes(extension)) {
    if (bytes.length > MAX_IMAGE_BYTES) {
      throw new InputFileError(`is an image of over ${MAX_IMAGE_BYTES / MB} MB; scale it down`);
    }
    return { value: Object.freeze({ type: "image", mediaType, data: bytes.toString("base64") }), notes: [] };
  }
  if (TEXTS.includes(extension)) throw notTextError(bytes, context.encoding);
  const advice = ADVICE_FOR_BINARY.find(([known]) => known.test(extension))?.[1];
  const given = `is given as ${bytes === stored ? "" : "decompressed "}bytes`;
  // A copy, because a small Buffer is a view of a pool that holds other data of this process.
  return {
    value: new Uint8Array(bytes),
    notes: [`${given}; ${advice ?? `if it is text, ${nameTheEncoding("windows-1252")}`}`],
  };
}

async function parseText(text: string, extension: string, context: ReadContext): Promise<ParsedInput> {
  if (extension === ".json") return readJson(text);
  if (extension === ".jsonl" || extension === ".ndjson") return readJsonLines(text);
  if (extension !== ".csv" && extension !== ".tsv") return { value: text, notes: [] };
  const delimiter = extension === ".tsv" ? "\t" : ",";
  if (text.length > MAX_INLINE_CHARS) return parseTableInThread({ format: "delimited", text, delimiter }, context);
  const table = await (await import("./table/delimited.js")).readDelimited(text, delimiter, context);
  return { value: await toRecords(batchesOf(table)), notes: table.notes };
}
