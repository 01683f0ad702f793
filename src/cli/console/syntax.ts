import { tsPlugin } from "@sveltejs/acorn-typescript";
import { Parser, type Program, tokenizer } from "acorn";
import { type ParsedCell, parseCell } from "../../repl/cell/parse.js";
import { messageOf } from "../../values/errors.js";

/** Text that cannot run. If it is `unfinished`, more lines may mend it. */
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
const RUNS_ON = /^(Unterminated (template|comment)|Missing catch)/;
const EXCERPT_SIDE = 36;

/** A syntax tree that still has the types. */
export const parseWithTypes = (text: string): Program =>
  TypeScript.parse(text, { ecmaVersion: "latest", sourceType: "module", locations: true });

/** An error with a caret under one place in `text`, whose first line is `firstLine`. */
export function errorAt(message: string, text: string, position: number, firstLine: number): LineError {
  const above = text.slice(0, position).split("\n");
  const before = (above.at(-1) as string).slice(-EXCERPT_SIDE).replaceAll("\t", " ");
  const after = text.slice(position, position + EXCERPT_SIDE).split("\n")[0];
  const excerpt = `  ${before}${after}\n  ${" ".repeat(before.length)}^`;
  return new LineError(message, firstLine + above.length - 1, { excerpt });
}

export async function parseCode(text: string, line: number): Promise<ParsedCell> {
  // At a prompt, braces around a whole line are more often an object than a block.
  const braced = /^\s*\{/.test(text);
  const asObject = braced && (await parseCell(`(${text}\n)`).catch(() => undefined));
  try {
    return asObject || (await parseCell(text));
  } catch (error) {
    const fault = faultIn(text);
    if (fault?.unfinished || (braced && faultIn(`(${text}`)?.unfinished)) {
      throw new LineError("The code that starts here is not finished; close it", line, { unfinished: true });
    }
    throw fault ? errorAt(fault.message, text, fault.position, line) : new LineError(messageOf(error), line);
  }
}

function faultIn(text: string) {
  try {
    parseWithTypes(text);
    return undefined;
  } catch (error) {
    const { pos: position = 0 } = error as { pos?: number };
    const message = messageOf(error).replace(/\.? \(\d+:\d+\)$/, "");
    const stringRunsOn = message.startsWith("Unterminated string") && text.endsWith("\\");
    const unfinished = position >= text.trimEnd().length || RUNS_ON.test(message) || stringRunsOn;
    return { message, position, unfinished };
  }
}

/** How many lines at least belong to the statement that starts `text`, going by its brackets and templates. */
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
    if ((depth > 0 || inTemplate) && RUNS_ON.test(messageOf(error))) return Infinity;
  }
  return line;
}
