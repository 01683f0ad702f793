// Chooses the parser for one file, by its first bytes and its extension.
import { createReadStream } from "node:fs";
import { extname } from "node:path";
import { MAX_IMAGE_BYTES, mediaTypeOf } from "../values/image.js";
import { gunzip, isGzip, readAll, startsWith } from "./bytes.js";
import { readJson, readJsonLines } from "./json.js";
import { MB, type ReadContext } from "./limits.js";
import { InputFileError, type ParsedInput } from "./parsed-input.js";
import { decodeText, encodingNotes, nameTheEncoding, notTextError } from "./text.js";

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
  const extension = extname(path.replace(/\.gz(ip)?$/i, "")).toLowerCase();

  // These two count their own size, since they are compressed inside.
  if (WORKBOOKS.includes(extension)) return (await import("./workbook/workbook.js")).readWorkbook(bytes, context);
  if (extension === ".parquet" || startsWith(bytes, "PAR1\x15")) {
    return (await import("./parquet/parquet.js")).readParquet(bytes, budget);
  }
  budget.spend("bytes", bytes.length);

  const mediaType = mediaTypeOf(bytes.toString("base64", 0, 12));
  if (mediaType && !TEXTS.includes(extension)) {
    if (bytes.length > MAX_IMAGE_BYTES) {
      throw new InputFileError(`is an image of over ${MAX_IMAGE_BYTES / MB} MB; scale it down`);
    }
    return { value: Object.freeze({ type: "image", mediaType, data: bytes.toString("base64") }), notes: [] };
  }
  const text = decodeText(bytes, context.encoding);
  if (text !== undefined) {
    const { value, notes } = await parseText(text, extension, context);
    return { value, notes: [...encodingNotes(bytes, context.encoding), ...notes] };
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
  const { readDelimited } = await import("./table/delimited.js");
  return readDelimited(text, extension === ".tsv" ? "\t" : ",", context);
}
