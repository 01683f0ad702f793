import { brotliDecompressSync, gunzipSync } from "node:zlib";
import { decompress as decompressZstd } from "fzstd";
import { type Compressors, type FileMetaData, parquetMetadata, parquetRead, parquetSchema } from "hyparquet";
import { decompressLz4, decompressLz4Raw } from "hyparquet-compressors";
import { SizeBudget } from "../limits.js";
import { clockText } from "../table/clock-text.js";
import type { TableColumn } from "../table/records.js";
import { durationDigits } from "./durations.js";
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

export interface DecodedTable {
  readonly columns: TableColumn[];
  readonly rows: number;
  /** The length of all its text and binary values. */
  readonly textBytes: number;
  readonly notes: string[];
}

export async function decodeTable(file: ArrayBuffer): Promise<DecodedTable> {
  const metadata = parquetMetadata(file);
  const notes: string[] = [];
  const rows = await decodeRows(file, metadata, notes);
  if (hasNoZone(metadata)) notes.push("dates that have no time zone are given as UTC");

  // A dictionary stores a repeated text once, and whatever copies the table writes it out for every row.
  const budget = new SizeBudget(false);
  let textBytes = 0;
  const onSize = (bytes: number) => {
    textBytes += bytes;
    budget.checkDecompressed(textBytes);
  };
  const durations = durationDigits(metadata);
  const columns = parquetSchema(metadata).children.map((node, at) => {
    const { name } = node.element;
    const digits = durations.get(name);
    const cells = rows.map(({ [at]: cell }) =>
      digits !== undefined && typeof cell === "bigint" ? clockText(cell, digits) : cell,
    );
    return { name, values: columnValues(node, cells, onSize, notes) };
  });
  return { columns, rows: rows.length, textBytes, notes };
}
