// Measures a Parquet file before it is decoded. The decoder allocates what each page declares, not what the footer does.
import type { FileMetaData } from "hyparquet";
import { parquetHeader } from "hyparquet/src/column.js";
import { yieldIfBusy } from "../../core/yield-if-busy.js";
import type { SizeBudget } from "../limits.js";

function checked(count: number | bigint): number {
  if (Number(count) >= 0) return Number(count);
  throw new Error("a size in it is not valid");
}

/** Throws if the file is over a limit. Returns its decompressed size, and how many values it holds. */
export async function measurePages(file: ArrayBuffer, { row_groups: groups }: FileMetaData, budget: SizeBudget) {
  let [rows, bytes, values, dictionaryValues, textBytes] = [0, 0, 0, 0, 0];
  for (const group of groups) {
    rows += checked(group.num_rows);
    budget.check("rows", rows);
    budget.check("cells", rows * group.columns.length);
    for (const { meta_data: chunk } of group.columns) {
      if (!chunk) throw new Error("a column is encrypted or missing");
      textBytes += checked(chunk.size_statistics?.unencoded_byte_array_data_bytes ?? 0);
      const start = Number(chunk.dictionary_page_offset || chunk.data_page_offset);
      const reader = { view: new DataView(file, start, Number(chunk.total_compressed_size)), offset: 0 };
      while (reader.offset < reader.view.byteLength - 1) {
        const page = parquetHeader(reader);
        reader.offset += checked(page.compressed_page_size);
        bytes += Math.max(checked(page.uncompressed_page_size), page.compressed_page_size);
        values += checked((page.data_page_header ?? page.data_page_header_v2)?.num_values ?? 0);
        dictionaryValues += checked(page.dictionary_page_header?.num_values ?? 0);
        budget.checkDecompressed(Math.max(bytes, textBytes));
        budget.check("cells", Math.max(values, dictionaryValues));
        await yieldIfBusy();
      }
    }
  }
  return { bytes, values };
}
