export interface ParsedInput {
  readonly value: unknown;
  /** What the parser decided or doubts, as phrases that follow the file's name. */
  readonly notes: string[];
  /** For a workbook or a folder, a list of its sheets or files. It is for the model, whose preview shows only a few. */
  readonly contents?: string;
}
