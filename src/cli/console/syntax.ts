import { tsPlugin } from "@sveltejs/acorn-typescript";
import { Parser, type Program, tokenizer } from "acorn";
import { type ParsedCell, parseCell } from "../../repl/cell/parse.js";
import { messageOf } from "../../values/errors.js";

/** A syntax error in console input. If it is `unfinished`, more lines may complete the input. */
export class LineError extends SyntaxError {
  constructor(
    message: string,
    /** Counts from 1. */
    readonly line: number,
    readonly details: { readonly unfinished?: boolean; readonly excerpt?: string } = {},
  ) {
    super(message);
  }
}

const TypeScript = Parser.extend(tsPlugin());
const UNTERMINATED = /^(Unterminated (template|comment)|Missing catch)/;
const EXCERPT_RADIUS = 36;

/** Parses TypeScript without stripping its types. */
export const parseWithTypes = (text: string): Program =>
  TypeScript.parse(text, { ecmaVersion: "latest", sourceType: "module", locations: true });

/** Makes an error whose excerpt has a caret under `position`. `text` starts on line `firstLine` of the input. */
export function errorAt(message: string, text: string, position: number, firstLine: number): LineError {
  const above = text.slice(0, position).split("\n");
  const before = (above.at(-1) as string).slice(-EXCERPT_RADIUS).replaceAll("\t", " ");
  const after = text.slice(position, position + EXCERPT_RADIUS).split("\n")[0];
  const excerpt = `  ${before}${after}\n  ${" ".repeat(before.length)}^`;
  return new LineError(message, firstLine + above.length - 1, { excerpt });
}

export async function parseCode(text: string, line: number): Promise<ParsedCell> {
  // In a console, braces around a whole line are more often an object than a block.
  const braced = /^\s*\{/.test(text);
  const asObject = braced && (await parseCell(`(${text}\n)`).catch(() => undefined));
  try {
    return asObject || (await parseCell(text));
  } catch (error) {
    const problem = findSyntaxError(text);
    if (problem?.unfinished || (braced && findSyntaxError(`(${text}`)?.unfinished)) {
      throw new LineError("The code that starts here is not finished; close it", line, { unfinished: true });
    }
    throw problem ? errorAt(problem.message, text, problem.position, line) : new LineError(messageOf(error), line);
  }
}

function findSyntaxError(text: string) {
  try {
    parseWithTypes(text);
    return undefined;
  } catch (error) {
    const { pos: position = 0 } = error as { pos?: number };
    const message = messageOf(error).replace(/\.? \(\d+:\d+\)$/, "");
    const stringContinues = message.startsWith("Unterminated string") && text.endsWith("\\");
    const unfinished = position >= text.trimEnd().length || UNTERMINATED.test(message) || stringContinues;
    return { message, position, unfinished };
  }
}

/** The minimum number of lines in the first statement of `text`, judged by its open brackets and templates. */
export function bracketedLines(text: string): number {
  let [depth, line] = [0, 1];
  let inTemplate = false;
  try {
    for (const { type, loc } of tokenizer(text, { ecmaVersion: "latest", locations: true })) {
      if (depth <= 0 && !inTemplate && (loc?.start.line ?? 0) > line) break;
      if (type.label === "`") inTemplate = !inTemplate;
      else if (/^([[({]|\$\{)$/.test(type.label)) depth++;
      else if (/^[\])}]$/.test(type.label)) depth--;
      line = loc?.end.line ?? line;
    }
  } catch (error) {
    if ((depth > 0 || inTemplate) && UNTERMINATED.test(messageOf(error))) return Infinity;
  }
  return line;
}
