import { type FileMetaData, parquetMetadata, parquetSchema } from "hyparquet";
import { damaged, InputFileError } from "../errors.js";
import { quoted } from "../format.js";
import { MB, type ReadContext } from "../limits.js";
import type { ParsedInput } from "../parsed-input.js";
import { parseTableInThread, type ThreadLimits } from "../thread.js";
import { measurePages } from "./pages.js";

/** Each limit is many times what a sound file needs. */
const TIME = { baseMs: 10_000, msPerValue: 0.05, msPerByte: 0.002 };
const HEAP = { minMb: 256, bytesPerValue: 400, bytesPerByte: 40 };

/** Parquet has no checksums as a rule, and one damaged count can make the decoder loop or allocate without end. */
const limitsFor = (bytes: number, values: number): ThreadLimits => ({
  heapMb: Math.max(HEAP.minMb, Math.ceil((values * HEAP.bytesPerValue + bytes * HEAP.bytesPerByte) / MB)),
  timeoutMs: Math.ceil(TIME.baseMs + values * TIME.msPerValue + bytes * TIME.msPerByte),
});

/** The decoder finds a column by its name. */
function checkColumnNames(metadata: FileMetaData): void {
  const names = new Set<string>();
  for (const { element } of parquetSchema(metadata).children) {
    if (names.has(element.name)) throw new InputFileError(`has two columns named ${quoted(element.name)}; rename one`);
    names.add(element.name);
  }
}

/** Reads a Parquet file into one object for each row. */
export async function readParquet(stored: Buffer, context: ReadContext): Promise<ParsedInput> {
  try {
    const file = new Uint8Array(stored).buffer;
    const metadata = parquetMetadata(file);
    checkColumnNames(metadata);
    const { bytes, values } = await measurePages(file, metadata, context.budget);
    return await parseTableInThread({ format: "parquet", file, bytes, values }, context, limitsFor(bytes, values));
  } catch (cause) {
    throw damaged("Parquet file", cause);
  }
}
