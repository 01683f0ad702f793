import type { Node, Program } from "acorn";
import MagicString from "magic-string";
import { type CellSource, registerCell } from "../../values/agent-code.js";
import { callWithNames, type PersistedDeclarations, persistDeclarations } from "./declarations.js";
import { type DefinitionPosition, definitionPositions, type InstrumentOptions, instrument } from "./instrument.js";
import { parseCell } from "./parse.js";
import { definitionReader } from "./written-source.js";

export interface TransformedCell {
  readonly source: CellSource;
  /** An expression that evaluates to a `CompiledCell`. Line numbers match the model's source. */
  readonly code: string;
  readonly declared: ReadonlySet<string>;
}

/** Extra rewrites that a particular engine needs. */
export interface CompilePasses extends InstrumentOptions {
  /** Statements for the start of the cell. */
  readonly prologue?: string;
  /** Text such as `f(`, to pass the value of a trailing expression through `f` before it is awaited. */
  readonly beforeAwait?: string;
  /** Runs after the top-level declarations have been rewritten. */
  finalPass?(program: Program, code: MagicString, declarations: PersistedDeclarations): void;
}

/** Turns a model's TypeScript into a JavaScript function. Throws a `SyntaxError` that names the line. */
export async function compileCell(
  text: string,
  passes: CompilePasses,
  isLanguageV1: boolean,
): Promise<TransformedCell> {
  const { javaScript, program } = await parseCell(text);
  const code = new MagicString(javaScript);
  try {
    const positions = definitionPositions(program);
    const source = await registerDefinitions(text, javaScript, [...positions.values()]);
    const assigned = instrument({ program, code, source, positions, isLanguageV1 }, passes);
    const declarations = persistDeclarations(program, code, !isLanguageV1);
    passes.finalPass?.(program, code, declarations);
    keepTrailingValue(program, code, passes.beforeAwait);
    for (const [index, { start }] of program.body.entries()) code.prependRight(start, `;$jaz.at.statement = ${index};`);
    const prologue = `${passes.prologue ?? ""}${callWithNames("assigns", assigned)}${declarations.hoisted}`;
    const head = `(async function ($jaz, $vars) { "use strict"; const $task = $jaz.here(); ${prologue} `;
    return { source, code: `${head}${code}\n;return $jaz.done(); })`, declared: declarations.names };
  } catch (error) {
    throw error instanceof RangeError ? new SyntaxError("the code is nested too deeply") : error;
  }
}

/** A function of its own, so that the registered cell does not keep the syntax tree alive. */
async function registerDefinitions(text: string, javaScript: string, positions: readonly DefinitionPosition[]) {
  const read = await definitionReader(text, javaScript, positions.length);
  return registerCell(text, (line, nth, withoutTypes) =>
    read(
      positions.findIndex((at) => at.line === line && at.nth === nth),
      withoutTypes,
    ),
  );
}

/** Passes the value of a trailing expression to `$jaz.done`. It is awaited, as models often end with `main()`. */
function keepTrailingValue(program: Program, code: MagicString, beforeAwait = "("): void {
  const last: Node | undefined = program.body.findLast(({ type }) => type !== "EmptyStatement");
  if (last?.type !== "ExpressionStatement") return;
  const end = code.original[last.end - 1] === ";" ? last.end - 1 : last.end;
  const awaits = (last as { expression?: Node }).expression?.type !== "AssignmentExpression";
  code
    .prependRight(last.start, `;return $jaz.done($jaz.back($task, ${awaits ? `await ${beforeAwait}` : "("}(`)
    .appendLeft(end, "))))");
}
