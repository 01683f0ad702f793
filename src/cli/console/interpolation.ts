import { type ParsedCell, parseCell } from "../../repl/cell/parse.js";
import { errorAt } from "./syntax.js";

/** One `${expression}` in a prompt. */
interface Interpolation {
  readonly expression: string;
  readonly parsed: ParsedCell;
  readonly line: number;
}

export type PromptPiece = string | Interpolation;

/** How many closing braces are tried as the end of one expression. */
const MAX_BRACES = 100;
const OPENING = "${";

/** Splits a prompt into text and `${expression}` pieces. `\${` is an escape for a literal `${`. */
export async function splitInterpolations(text: string, firstLine: number): Promise<PromptPiece[]> {
  const pieces: PromptPiece[] = [];
  let [from, line] = [0, firstLine];
  for (let start = text.indexOf(OPENING); start >= 0; start = text.indexOf(OPENING, from)) {
    const before = text.slice(from, start);
    line += before.split("\n").length - 1;
    if (before.endsWith("\\")) {
      pieces.push(before.slice(0, -1) + OPENING);
      from = start + OPENING.length;
      continue;
    }
    const found = await expressionAt(text, start + OPENING.length);
    if (!found) {
      const advice = `Put an expression between ${OPENING} and }, or write \\${OPENING} to mean the text itself`;
      throw errorAt(advice, text, start, firstLine);
    }
    pieces.push(before, { expression: found.source.trim(), parsed: found.parsed, line });
    line += found.source.split("\n").length - 1;
    from = start + OPENING.length + found.source.length + 1;
  }
  return [...pieces, text.slice(from)];
}

/** Finds the first closing brace that ends a valid expression, which skips braces inside strings and objects. */
async function expressionAt(text: string, start: number) {
  let end = text.indexOf("}", start);
  for (let tries = 0; end >= 0 && tries < MAX_BRACES; tries++, end = text.indexOf("}", end + 1)) {
    const source = text.slice(start, end);
    const parsed = await parseCell(`(${source})`).catch(() => undefined);
    if (parsed?.program.body.length === 1) return { source, parsed };
  }
  return undefined;
}
