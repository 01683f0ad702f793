import { type ParsedCell, parseCell } from "../../repl/cell/parse.js";
import { errorAt } from "./syntax.js";

export interface Hole {
  readonly expression: string;
  readonly parsed: ParsedCell;
  readonly line: number;
}

export type Piece = string | Hole;

/** The most closing braces that one expression may hold. */
const MAX_BRACES = 100;
const OPENING = "${";

/** Finds each `${expression}` in a prompt. All else is text, as is `\${`. */
export async function splitHoles(text: string, firstLine: number): Promise<Piece[]> {
  const pieces: Piece[] = [];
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

/** The shortest text before a closing brace that is an expression, so braces in strings and objects are no trouble. */
async function expressionAt(text: string, start: number) {
  let end = text.indexOf("}", start);
  for (let tries = 0; end >= 0 && tries < MAX_BRACES; tries++, end = text.indexOf("}", end + 1)) {
    const source = text.slice(start, end);
    const parsed = await parseCell(`(${source})`).catch(() => undefined);
    if (parsed?.program.body.length === 1) return { source, parsed };
  }
  return undefined;
}
