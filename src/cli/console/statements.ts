import type { ParsedCell } from "../../repl/cell/parse.js";
import { type PromptPiece, splitInterpolations } from "./interpolation.js";
import { bracketedLines, LineError, parseCode } from "./syntax.js";

interface StatementBase {
  /** Counts from 1. */
  readonly line: number;
  readonly text: string;
}

export interface CodeStatement extends StatementBase {
  readonly kind: "code";
  readonly parsed: ParsedCell;
}

export interface PromptStatement extends StatementBase {
  readonly kind: "prompt";
  readonly pieces: readonly PromptPiece[];
  readonly target?: string;
  readonly type?: string;
}

export type ConsoleStatement =
  | CodeStatement
  | PromptStatement
  | (StatementBase & { readonly kind: "inspect"; readonly parsed: ParsedCell })
  | (StatementBase & { readonly kind: "help" });

const PROMPT = /^\s*(?:>|([\p{ID_Start}$_][\p{ID_Continue}$]*)\s*(?::(.+?))?<-)(.*)$/su;
/** Matches a line that can only continue the statement above it. */
const CONTINUATION = /^\s*(\??\.(?![\d.])|&&|\|\||\?\?|[|&:*] |\{$|(else|catch|finally)\b)|^\s+[?+-] /;

/** Splits console input into statements. If `moreMayFollow`, an unterminated prompt throws an `unfinished` error. */
export async function readStatements(source: string, moreMayFollow: boolean): Promise<ConsoleStatement[]> {
  const text = source.replace(/\r\n?/g, "\n").replace(/^#!.*/, "");
  const lines = text.replace(/\n$/, "").split("\n");
  const statements: ConsoleStatement[] = [];
  for (let at = 0, offset = 0; at < lines.length; ) {
    const [statement, end] = await readStatement({ lines, at, rest: text.slice(offset), moreMayFollow });
    if (statement) statements.push(statement);
    for (; at < end; at++) offset += (lines[at]?.length ?? 0) + 1;
  }
  return statements;
}

interface LineCursor {
  readonly lines: readonly string[];
  readonly at: number;
  /** The text from this line on. */
  readonly rest: string;
  readonly moreMayFollow: boolean;
}

type StatementAndEnd = [statement: ConsoleStatement | undefined, end: number];

async function readStatement(cursor: LineCursor): Promise<StatementAndEnd> {
  const { lines, at } = cursor;
  const first = (lines[at] as string).trim();
  const [text, line] = [first.slice(1).trim(), at + 1];
  if (first === "") return [undefined, line];
  if (first === "%") throw new LineError("Ask the helper after the %, as in: % how do I limit the cost?", line);
  if (first === "?") throw new LineError("Name a value after the ?, as in: ?invoke", line);
  if (first.startsWith("%")) return [{ kind: "help", line, text }, line];
  if (first.startsWith("?")) return [{ kind: "inspect", line, text, parsed: await parseCode(text, line) }, line];
  const prompt = first.startsWith(">") || first.includes("<-") ? PROMPT.exec(first) : undefined;
  return prompt ? readPrompt(cursor, prompt) : readCode(cursor);
}

async function readPrompt(cursor: LineCursor, [, target, type, start = ""]: RegExpExecArray): Promise<StatementAndEnd> {
  const { lines, at, moreMayFollow } = cursor;
  const block = start === "";
  const parts = block ? [] : [start.trim()];
  let end = at + 1;
  const open = () => (block ? lines[end - 1]?.trim() !== "" : parts.at(-1)?.endsWith("\\"));
  for (; open() && end < lines.length; end++) parts.push((lines[end] as string).trimEnd());
  if (open() && moreMayFollow) throw new LineError("The prompt is not finished", at + 1, { unfinished: true });
  const text = parts
    .map((part) => (block ? part : part.replace(/ *\\$/, "")))
    .join("\n")
    .trimEnd();
  if (text === "") throw new LineError("The prompt is empty; write it as in: > name three primes", at + 1);
  if (target) await parseCode(`let ${target}`, at + 1);
  const pieces = await splitInterpolations(text, at + (block ? 2 : 1));
  return [{ kind: "prompt", line: at + 1, text, pieces, target, type: type?.trim() }, end];
}

async function readCode({ lines, at, rest }: LineCursor): Promise<StatementAndEnd> {
  for (let end = at + bracketedLines(rest); ; end++) {
    end = Math.min(end, lines.length);
    if (CONTINUATION.test(lines[end] ?? "")) continue;
    const text = lines.slice(at, end).join("\n");
    try {
      return [{ kind: "code", line: at + 1, text, parsed: await parseCode(text, at + 1) }, end];
    } catch (error) {
      if (!(error instanceof LineError && error.details.unfinished) || end === lines.length) throw error;
    }
  }
}
