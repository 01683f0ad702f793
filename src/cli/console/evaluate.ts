import { Script } from "node:vm";
import type { Program } from "acorn";
import { simple } from "acorn-walk";
import MagicString from "magic-string";
import { persistDeclarations } from "../../repl/cell/declarations.js";
import type { ParsedCell } from "../../repl/cell/parse.js";
import { CellCompletion, commonRuntime } from "../../repl/cell/runtime.js";
import { CancelledError } from "../../values/errors.js";
import { withSignals } from "../terminal/keyboard.js";
import { importFrom } from "./imports.js";
import { sourceMapComment, type Written } from "./source-map.js";

export interface Workspace {
  /** The user's variables. They are not globals, so `const URL = …` cannot break the runtime. */
  readonly variables: Record<string, unknown>;
  /** The file, real or not, that imports start from and stack traces name. */
  readonly path: string;
}

const START = "jaz.console.start";
/** A script that `breakOnSigint` can stop sees only globals, so the code to run is handed over in one. */
const starter = new Script(`globalThis[Symbol.for("${START}")]()`);

export const trailingExpression = ({ body }: Program) => {
  const last = body.findLast(({ type }) => type !== "EmptyStatement");
  return last?.type === "ExpressionStatement" ? last : undefined;
};

/** Runs the user's own code, unsandboxed. A trailing expression is awaited, unless it assigns, and is the result. */
export async function evaluate(
  workspace: Workspace,
  parsed: ParsedCell,
  line: number,
  written?: Written,
): Promise<CellCompletion> {
  const { variables, path } = workspace;
  const code = compile(parsed);
  const source = code + (written ? await sourceMapComment(code, written, line) : "");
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
  Reflect.set(globalThis, Symbol.for(START), start);
  try {
    return withSignals(() => starter.runInThisContext({ breakOnSigint: true, displayErrors: false }));
  } catch (cause) {
    for (const stream of [process.stdout, process.stderr]) endInterruptedWrite(stream);
    throw new CancelledError("The code was interrupted.", { cause });
  } finally {
    Reflect.deleteProperty(globalThis, Symbol.for(START));
  }
}

/**
 * Ctrl-C can stop code inside a stream's `write`. The stream would then hold back all later output until that write
 * ends, and Node has no public way to end it.
 */
function endInterruptedWrite(stream: NodeJS.WriteStream): void {
  const state: { writing: boolean; sync: boolean; onwrite(): void } = Reflect.get(stream, "_writableState");
  // `sync` is false for a write that is only waiting for its reader.
  if (state.writing && state.sync) state.onwrite();
}
