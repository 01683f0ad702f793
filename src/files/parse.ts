import { damaged, InputFileError } from "./errors.js";
import { type ReadContext, SizeBudget } from "./limits.js";
import type { ParseJob, ParseOutcome, TableSource } from "./parse-job.js";
import { batchesOf, type ParsedTable } from "./table/records.js";

async function parse(source: TableSource, context: ReadContext): Promise<[name: string, ParsedTable][]> {
  if (source.format === "delimited") {
    const { readDelimited } = await import("./table/delimited.js");
    return [["", await readDelimited(source.text, source.delimiter, context)]];
  }
  if (source.format === "workbook") {
    const { readWorkbook } = await import("./workbook/workbook.js");
    return readWorkbook(Buffer.from(source.bytes), context);
  }
  const { decodeTable } = await import("./parquet/decode.js");
  const table = await decodeTable(source, context.budget).catch((cause: unknown) => {
    throw damaged("Parquet file", cause);
  });
  return [["", table]];
}

export async function runParseJob({
  source,
  budget: { isShared, left },
  rules,
  port,
}: ParseJob): Promise<ParseOutcome> {
  try {
    const tables = await parse(source, { budget: new SizeBudget(isShared, left), rules });
    for (const [, table] of tables) for (const batch of batchesOf(table)) port.postMessage(batch);
    return { tables: tables.map(([name, { rows, notes }]) => ({ name, rows, notes })), left };
  } catch (error) {
    if (error instanceof InputFileError) return { problem: error.message };
    throw error;
  }
}
