// Parquet has no type for a duration. pyarrow and Polars store a bare integer, and its unit in an Arrow schema.
import { Type, tableFromIPC } from "@uwdata/flechette";
import type { FileMetaData } from "hyparquet";

/** For each column of durations, by name: how many decimal places of a second it counts in. */
export function durationDigits({ key_value_metadata: entries }: FileMetaData): Map<string, number> {
  const schema = entries?.find(({ key }) => key === "ARROW:schema")?.value;
  if (!schema) return new Map();
  const { fields } = tableFromIPC(new Uint8Array(Buffer.from(schema, "base64"))).schema;
  // Arrow numbers its units from 0 for seconds to 3 for nanoseconds.
  return new Map(fields.flatMap(({ name, type }) => (type.typeId === Type.Duration ? [[name, type.unit * 3]] : [])));
}
