import type { ParsedCell } from "../../repl/cell/parse.js";
import { type Piece, splitHoles } from "./holes.js";
import { bracketedLines, LineError, parseCode } from "./syntax.js";

interface Written {
  /** Counts from 1. */
  readonly line: number;
  readonly text: string;
}

export interface Code extends Written {
  readonly kind: "code";
  readonly parsed: ParsedCell;
}

export interface PromptStatement extends Written {
  readonly kind: "prompt";
  readonly pieces: readonly Piece[];
  readonly target?: string;
  readonly type?: string;
}

export type Statement =
  | Code
  | PromptStatement
  | (Written & { readonly kind: "inspect"; readonly parsed: ParsedCell })
  | (Written & { readonly kind: "help" });

const PROMPT = /^\s*(?:>|([\p{ID_Start}$_][\p{ID_Continue}$]*)\s*(?::(.+?))?<-)(.*)$/su;
/** Lines that can only go on with the statement above them. */
const GOES_ON = /^\s*(\??\.(?![\d.])|&&|\|\||\?\?|[|&:*] |\{$|(else|catch|finally)\b)|^\s+[?+-] /;

/**
 * Splits text into what the console runs, one after the other. While `more` lines may come, a prompt that has not
 * been ended is unfinished.
 */
export async function readStatements(source: string, more: boolean): Promise<Statement[]> {
  const text = source.replace(/\r\n?/g, "\n").replace(/^#!.*/, "");
  const lines = text.replace(/\n$/, "").split("\n");
  const statements: Statement[] = [];
  for (let at = 0, offset = 0; at < lines.length; ) {
    const [statement, end] = await readOne({ lines, at, rest: text.slice(offset), more });
    if (statement) statements.push(statement);
    for (; at < end; at++) offset += (lines[at]?.length ?? 0) + 1;
  }
  return statements;
}

interface Place {
  readonly lines: readonly string[];
  readonly at: number;
  /** The text from this line on. */
  readonly rest: string;
  readonly more: boolean;
}

type Read = [statement: Statement | undefined, end: number];

async function readOne(place: Place): Promise<Read> {
  const { lines, at } = place;
  const first = (lines[at] as string).trim();
  const [text, line] = [first.slice(1).trim(), at + 1];
  if (first === "") return [undefined, line];
  if (first === "%") throw new LineError("Ask the helper after the %, as in: % how do I limit the cost?", line);
  if (first === "?") throw new LineError("Name a value after the ?, as in: ?invoke", line);
  if (first.startsWith("%")) return [{ kind: "help", line, text }, line];
  if (first.startsWith("?")) return [{ kind: "inspect", line, text, parsed: await parseCode(text, line) }, line];
  const prompt = first.startsWith(">") || first.includes("<-") ? PROMPT.exec(first) : undefined;
  return prompt ? readPrompt(place, prompt) : readCode(place);
}

async function readPrompt({ lines, at, more }: Place, [, target, type, start = ""]: RegExpExecArray): Promise<Read> {
  const block = start === "";
  const parts = block ? [] : [start.trim()];
  let end = at + 1;
  const open = () => (block ? lines[end - 1]?.trim() !== "" : parts.at(-1)?.endsWith("\\"));
  for (; open() && end < lines.length; end++) parts.push((lines[end] as string).trimEnd());
  if (open() && more) throw new LineError("The prompt is not finished", at + 1, { unfinished: true });
  const text = parts
    .map((part) => (block ? part : part.replace(/ *\\$/, "")))
    .join("\n")
    .trimEnd();
  if (text === "") throw new LineError("The prompt is empty; write it as in: > name three primes", at + 1);
  if (target) await parseCode(`let ${target}`, at + 1);
  const pieces = await splitHoles(text, at + (block ? 2 : 1));
  return [{ kind: "prompt", line: at + 1, text, pieces, target, type: type?.trim() }, end];
}

async function readCode({ lines, at, rest }: Place): Promise<Read> {
  for (let end = at + bracketedLines(rest); ; end++) {
    end = Math.min(end, lines.length);
    if (GOES_ON.test(lines[end] ?? "")) continue;
    const text = lines.slice(at, end).join("\n");
    try {
      return [{ kind: "code", line: at + 1, text, parsed: await parseCode(text, at + 1) }, end];
    } catch (error) {
      if (!(error instanceof LineError && error.details.unfinished) || end === lines.length) throw error;
    }
  }
}
