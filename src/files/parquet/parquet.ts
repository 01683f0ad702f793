import { type FileMetaData, parquetMetadata, parquetSchema } from "hyparquet";
import type { SizeBudget } from "../limits.js";
import { damaged, InputFileError, type ParsedInput, quoted } from "../parsed-input.js";
import { toRecords } from "../table/records.js";
import { measurePages } from "./pages.js";
import { decodeInThread } from "./thread.js";

/** The decoder finds a column by its name. */
function checkColumnNames(metadata: FileMetaData): void {
  const names = new Set<string>();
  for (const { element } of parquetSchema(metadata).children) {
    if (names.has(element.name)) throw new InputFileError(`has two columns named ${quoted(element.name)}; rename one`);
    names.add(element.name);
  }
}

/** Reads a Parquet file into one object for each row. */
export async function readParquet(bytes: Buffer, budget: SizeBudget): Promise<ParsedInput> {
  try {
    const file = new Uint8Array(bytes).buffer;
    const metadata = parquetMetadata(file);
    checkColumnNames(metadata);
    const pages = measurePages(file, metadata, budget);
    const { columns, rows, textBytes, notes } = await decodeInThread(file, pages);
    budget.spend("bytes", Math.max(bytes.length, pages.bytes, textBytes));
    budget.spend("rows", rows);
    budget.spend("cells", pages.values);
    return { value: toRecords(columns, rows), notes };
  } catch (cause) {
    throw damaged("Parquet file", cause);
  }
}
