import { SourceMap as MapReader } from "node:module";
import type MagicString from "magic-string";
import { SourceMap, type SourceMapSegment } from "magic-string";
import { SUCRASE_OPTIONS } from "../../repl/cell/parse.js";

/** A statement as the user typed it, with the context that it needs from earlier statements. */
export interface OriginalStatement {
  readonly text: string;
  /** A doc comment that was entered as the previous statement, or "". */
  readonly comment: string;
  /** Declarations of the earlier types that `text` mentions. */
  readonly types: string;
}

/** Whether `text` may declare a function, a method or a class. A false positive only costs a source map. */
export const mayDeclare = (text: string): boolean => /=>|\b(function|class)\b|\)[^()]{0,500}\{/.test(text);

/**
 * Builds an inline source map from the compiled code to the TypeScript as typed. Previews follow the map to find a
 * function's types and doc comment, and a class's private members. `code` starts on `line` of its script.
 */
export async function sourceMapComment(code: MagicString, { text, comment, types }: OriginalStatement, line: number) {
  const typeMap = code.original === text ? undefined : await typeStrippingMap(text);
  const commentLines = comment.split("\n").length;
  const toOriginal = ([column, , row = 0, at = 0]: SourceMapSegment): SourceMapSegment => {
    const entry = typeMap?.findEntry(row, at);
    const [originalRow, originalColumn] =
      entry && "originalLine" in entry ? [entry.originalLine, entry.originalColumn] : [row, at];
    return [column, 0, commentLines + originalRow, originalColumn];
  };
  const decoded = code.generateDecodedMap({ hires: "boundary" });
  const source = { sources: ["console.ts"], sourcesContent: [`${comment}\n${text}\n${types}`] };
  const map = new SourceMap({ ...decoded, ...source, mappings: decoded.mappings.map((row) => row.map(toOriginal)) });
  const whole = { version: 3, sections: [{ offset: { line: line - 1, column: 0 }, map }] };
  return `\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(whole)).toString("base64")}`;
}

async function typeStrippingMap(text: string): Promise<MapReader> {
  const { transform } = await import("sucrase");
  const { sourceMap } = transform(text, {
    ...SUCRASE_OPTIONS,
    filePath: "console.ts",
    sourceMapOptions: { compiledFilename: "console.js" },
  });
  return new MapReader(sourceMap as never);
}
