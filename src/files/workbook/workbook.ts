import { readXlsx } from "hucre/xlsx";
import { startsWith } from "../bytes.js";
import { damaged, InputFileError } from "../errors.js";
import type { ReadContext } from "../limits.js";
import type { ParsedTable } from "../table/records.js";
import { surveyWorkbook } from "./archive.js";
import { hasPlaceholderResults, valuesOf } from "./cells.js";
import { readSheet } from "./sheet.js";

/** The container of both an encrypted workbook and one in the format of Excel 97. */
const COMPOUND_FILE = "\xd0\xcf\x11\xe0";

async function parse(bytes: Buffer, { budget }: ReadContext) {
  try {
    const facts = await surveyWorkbook(bytes, budget);
    const { sheets } = await readXlsx(bytes, {
      sheets: facts.worksheets,
      range: facts.range,
      readStyles: true,
      dateSystem: "1904",
    });
    return { sheets, facts: { ...facts, uncalculated: hasPlaceholderResults(sheets, facts) } };
  } catch (cause) {
    throw damaged("workbook", cause);
  }
}

/** Reads an .xlsx file into a table for each sheet. */
export async function readWorkbook(bytes: Buffer, context: ReadContext): Promise<[name: string, ParsedTable][]> {
  if (bytes.length === 0) throw new InputFileError("is empty");
  if (startsWith(bytes, COMPOUND_FILE)) {
    throw new InputFileError("has a password, or is an .xls file; save it as .xlsx with no password");
  }
  if (!startsWith(bytes, "PK")) {
    throw new InputFileError("is not a workbook; save it as .xlsx, or give it the extension of its format");
  }
  const { sheets, facts } = await parse(bytes, context);
  return sheets.map((sheet, at) => {
    const cellNotes: string[] = [];
    const table = readSheet(sheet, valuesOf(sheet, { ...facts, xml: facts.sheetXml[at] ?? "" }, cellNotes), context);
    return [sheet.name, { ...table, notes: [...cellNotes, ...table.notes] }];
  });
}
