import { Script } from "node:vm";
import type { Program } from "acorn";
import { simple } from "acorn-walk";
import MagicString from "magic-string";
import { persistDeclarations } from "../../repl/cell/declarations.js";
import type { ParsedCell } from "../../repl/cell/parse.js";
import { CellCompletion, commonRuntime } from "../../repl/cell/runtime.js";
import { CancelledError } from "../../values/errors.js";
import { withoutRawMode } from "../terminal/keyboard.js";
import { importFrom } from "./imports.js";
import { type OriginalStatement, sourceMapComment } from "./source-map.js";

export interface EvalContext {
  /** The user's variables. They are not globals, so `const URL = …` cannot break the runtime. */
  readonly variables: Record<string, unknown>;
  /** The path that imports resolve from and that stack traces show. The file need not exist. */
  readonly path: string;
}

const ENTRY_KEY = "jaz.console.start";
/** `breakOnSigint` works only for a `vm` script, which sees only globals. So this one calls a global function. */
const entryScript = new Script(`globalThis[Symbol.for("${ENTRY_KEY}")]()`);

export const trailingExpression = ({ body }: Program) => {
  const last = body.findLast(({ type }) => type !== "EmptyStatement");
  return last?.type === "ExpressionStatement" ? last : undefined;
};

/** Runs the user's own code, unsandboxed. The result is the trailing expression, awaited unless it is an assignment. */
export async function evaluate(
  context: EvalContext,
  parsed: ParsedCell,
  line: number,
  original?: OriginalStatement,
): Promise<CellCompletion> {
  const { variables, path } = context;
  const code = compile(parsed);
  const source = code + (original ? await sourceMapComment(code, original, line) : "");
  const cell = new Script(source, { filename: path, lineOffset: line - 1 }).runInThisContext();
  const runtime = commonRuntime(variables, (specifier) => importFrom(path, specifier));
  const result = await interruptibly<Promise<unknown>>(cell(runtime, variables));
  return result instanceof CellCompletion ? result : new CellCompletion(undefined);
}

function compile({ javaScript, program }: ParsedCell): MagicString {
  const code = new MagicString(javaScript);
  simple(program, { ImportExpression: ({ start }) => void code.update(start, start + "import".length, "$jaz.load") });
  const { hoisted } = persistDeclarations(program, code);
  const last = trailingExpression(program);
  if (last) {
    const end = javaScript[last.end - 1] === ";" ? last.end - 1 : last.end;
    const awaits = last.expression.type === "AssignmentExpression" ? "" : "await ";
    code.prependRight(last.start, `;return $jaz.done(${awaits}(`).appendLeft(end, "))");
  }
  const opening = `(function ($jaz, $vars) { with ($vars) return async () => { "use strict"; ${hoisted} `;
  return code.prepend(opening).append("\n}; })");
}

/** Lets Ctrl-C stop an endless loop, up to the code's first await. */
function interruptibly<T>(start: () => T): T {
  Reflect.set(globalThis, Symbol.for(ENTRY_KEY), start);
  try {
    return withoutRawMode(() => entryScript.runInThisContext({ breakOnSigint: true, displayErrors: false }));
  } catch (cause) {
    for (const stream of [process.stdout, process.stderr]) endInterruptedWrite(stream);
    throw new CancelledError("The code was interrupted.", { cause });
  } finally {
    Reflect.deleteProperty(globalThis, Symbol.for(ENTRY_KEY));
  }
}

/**
 * Ctrl-C can stop code inside a stream's `write`. The stream would then buffer all later output, waiting for that write
 * to finish, and Node has no public way to finish it.
 */
function endInterruptedWrite(stream: NodeJS.WriteStream): void {
  const state: { writing: boolean; sync: boolean; onwrite(): void } = Reflect.get(stream, "_writableState");
  // `sync` is false for a write that is only waiting for its reader.
  if (state.writing && state.sync) state.onwrite();
}
