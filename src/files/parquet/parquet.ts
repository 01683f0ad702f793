import { brotliDecompressSync, gunzipSync } from "node:zlib";
import { decompress as decompressZstd } from "fzstd";
import { type Compressors, type FileMetaData, parquetMetadata, parquetRead, parquetSchema } from "hyparquet";
import { decompressLz4, decompressLz4Raw } from "hyparquet-compressors";
import type { SizeBudget } from "../limits.js";
import { damaged, InputFileError, type ParsedInput, quoted } from "../parsed-input.js";
import { clockText } from "../table/clock-text.js";
import { toRecords } from "../table/records.js";
import { durationDigits } from "./durations.js";
import { measurePages } from "./pages.js";
import { columnValues, schemaForDecoder } from "./values.js";

/** Each writes no more than the length that the page declares. Snappy is built into the decoder. */
const COMPRESSORS: Compressors = {
  GZIP: (input, length) => new Uint8Array(gunzipSync(input, { maxOutputLength: length + 1 })),
  BROTLI: (input, length) => new Uint8Array(brotliDecompressSync(input, { maxOutputLength: length + 1 })),
  ZSTD: (input, length) => decompressZstd(input, new Uint8Array(length)),
  LZ4: decompressLz4,
  LZ4_RAW: decompressLz4Raw,
};

/** The decoded rows, as lists. */
async function decodeRows(file: ArrayBuffer, metadata: FileMetaData, notes: string[]): Promise<unknown[][]> {
  let rows: unknown[][] = [];
  let wasCut = false;
  const timestamp = (perMs: bigint) => (ticks: bigint) => {
    const rest = ((ticks % perMs) + perMs) % perMs;
    wasCut ||= rest > 0n;
    return new Date(Number((ticks - rest) / perMs));
  };
  await parquetRead({
    file,
    metadata: { ...metadata, schema: schemaForDecoder(metadata.schema) },
    compressors: COMPRESSORS,
    utf8: false,
    parsers: { timestampFromMicroseconds: timestamp(1_000n), timestampFromNanoseconds: timestamp(1_000_000n) },
    onComplete: (all) => {
      rows = all;
    },
  });
  if (wasCut) notes.push("its timestamps are cut to milliseconds");
  return rows;
}

const hasNoZone = ({ schema }: FileMetaData) =>
  schema.some(
    ({ logical_type: type, converted_type: converted }) =>
      converted === "DATE" || (type?.type === "TIMESTAMP" && !type.isAdjustedToUTC),
  );

async function readTable(file: ArrayBuffer, budget: SizeBudget): Promise<ParsedInput> {
  const metadata = parquetMetadata(file);
  const { children } = parquetSchema(metadata);
  const names = new Set<string>();
  for (const { element } of children) {
    if (names.has(element.name)) throw new InputFileError(`has two columns named ${quoted(element.name)}; rename one`);
    names.add(element.name);
  }
  const pages = measurePages(file, metadata, budget);
  const notes: string[] = [];
  const rows = await decodeRows(file, metadata, notes);
  if (hasNoZone(metadata)) notes.push("dates that have no time zone are given as UTC");

  // A dictionary stores a repeated text once, and whatever copies the table writes it out for every row.
  let textBytes = 0;
  const onSize = (bytes: number) => {
    textBytes += bytes;
    budget.checkDecompressed(textBytes);
  };
  const durations = durationDigits(metadata);
  const columns = children.map((node, at) => {
    const { name } = node.element;
    const digits = durations.get(name);
    const cells = rows.map(({ [at]: cell }) =>
      digits !== undefined && typeof cell === "bigint" ? clockText(cell, digits) : cell,
    );
    return { name, values: columnValues(node, cells, onSize, notes) };
  });
  budget.spend("bytes", Math.max(pages.bytes, textBytes));
  budget.spend("rows", rows.length);
  budget.spend("cells", pages.values);
  return { value: toRecords(columns, rows.length), notes };
}

/** Reads a Parquet file into one object for each row. */
export function readParquet(bytes: Buffer, budget: SizeBudget): Promise<ParsedInput> {
  return readTable(new Uint8Array(bytes).buffer, budget).catch((cause: unknown) => {
    throw damaged("Parquet file", cause);
  });
}
