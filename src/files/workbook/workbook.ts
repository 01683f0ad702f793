import { readXlsx } from "hucre/xlsx";
import { startsWith } from "../bytes.js";
import type { ReadContext } from "../limits.js";
import { combine } from "../notes.js";
import { damaged, InputFileError, type ParsedInput } from "../parsed-input.js";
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

/** Reads an .xlsx file into a record with a table for each sheet. */
export async function readWorkbook(bytes: Buffer, context: ReadContext): Promise<ParsedInput> {
  if (bytes.length === 0) throw new InputFileError("is empty");
  if (startsWith(bytes, COMPOUND_FILE)) {
    throw new InputFileError("has a password, or is an .xls file; save it as .xlsx with no password");
  }
  if (!startsWith(bytes, "PK")) {
    throw new InputFileError("is not a workbook; save it as .xlsx, or give it the extension of its format");
  }
  const { sheets, facts } = await parse(bytes, context);
  const tables = sheets.map((sheet): [string, ParsedInput] => {
    const cellNotes: string[] = [];
    const { value, notes } = readSheet(sheet, valuesOf(sheet, facts, cellNotes), context);
    return [sheet.name, { value, notes: [...cellNotes, ...notes] }];
  });
  return combine("sheet", tables);
}
