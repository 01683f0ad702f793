import { brotliDecompressSync, gunzipSync } from "node:zlib";
import { decompress as decompressZstd } from "fzstd";
import {
  type Compressors,
  type FileMetaData,
  parquetMetadata,
  parquetRead,
  parquetSchema,
  type SchemaElement,
} from "hyparquet";
import { decompressLz4, decompressLz4Raw } from "hyparquet-compressors";
import type { SizeBudget } from "../limits.js";
import type { TableSource } from "../parse-job.js";
import type { ParsedTable } from "../table/records.js";
import { type ArrowType, arrowLeafTypes } from "./arrow-schema.js";
import { withPandasMetadata } from "./pandas.js";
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

/** Reads an entry of the footer that a writer may add. The rows are valid without it, so a failure is only a note. */
function fromFooter<T>(metadata: FileMetaData, key: string, notes: string[], read: (text: string) => T): T | undefined {
  const text = metadata.key_value_metadata?.find((entry) => entry.key === key)?.value;
  try {
    return text ? read(text) : undefined;
  } catch {
    notes.push(
      `could not read its ${key} metadata, so an index may be missing, and durations or periods may be integers`,
    );
    return undefined;
  }
}

function arrowTypesOf({ schema }: FileMetaData, base64: string): Map<SchemaElement, ArrowType | undefined> {
  const [leaves, types] = [schema.filter(({ type }) => type !== undefined), arrowLeafTypes(base64)];
  if (leaves.length !== types.length) throw new Error("the Arrow schema is for other columns");
  return new Map(leaves.map((leaf, at) => [leaf, types[at]]));
}

export async function decodeTable(
  { file, bytes, values }: TableSource & { format: "parquet" },
  budget: SizeBudget,
): Promise<ParsedTable> {
  const metadata = parquetMetadata(file);
  const notes: string[] = [];
  const rows = await decodeRows(file, metadata, notes);
  if (hasNoZone(metadata)) notes.push("dates that have no time zone are given as UTC");

  // A dictionary stores a repeated text once, and whatever copies the table writes it out for every row.
  let textBytes = 0;
  const onSize = (size: number) => {
    textBytes += size;
    budget.checkDecompressed(textBytes);
  };
  const arrowTypes = fromFooter(metadata, "ARROW:schema", notes, (text) => arrowTypesOf(metadata, text));
  const stored = parquetSchema(metadata).children.map((node, at) => {
    const cells = rows.map((row) => row[at]);
    return { name: node.element.name, values: columnValues(node, cells, { arrowTypes, onSize }, notes) };
  });
  const columns =
    fromFooter(metadata, "pandas", notes, (text) => withPandasMetadata(text, stored, rows.length, notes)) ?? stored;
  budget.spend("bytes", Math.max(file.byteLength, bytes, textBytes));
  budget.spend("rows", rows.length);
  budget.spend("cells", values + (columns.length - stored.length) * rows.length);
  return { columns, rows: rows.length, notes };
}
