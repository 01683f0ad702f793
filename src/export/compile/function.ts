import type { AnyNode } from "acorn";
import type { TraceError } from "../../journal/trace.js";
import { type Declarations, KEPT_BY_REPL, planDeclarations } from "./declarations.js";
import { refusal } from "./error.js";
import { builtInText, isBuiltIn } from "./globals.js";
import type { Program } from "./program.js";
import { givesValue } from "./prune.js";
import { type Step, undefinedName } from "./steps.js";
import { isExit, isHoisted, nodesInAll, propertyOf } from "./syntax.js";
import { block, comment, KEPT_BREAK, type Namer, quoted, ticked } from "./text.js";
import { offPath, type Style, writeTurn } from "./turn.js";

const NO_CODE = { name: "SyntaxError", message: "The reply held no code." };

const errorText = (names: Namer, { name, message }: TraceError) =>
  `${names.of("recordedError")}(${quoted(name)}, ${quoted(message)})`;

/** The inputs that a program's code mentions. */
export const inputsRead = ({ effects: { variables } }: Program): string[] =>
  [...variables.given.inputs].filter((name) => variables.mentionsOf(name).length > 0);

/** Whether the code could read a turn's reply or code out of `__history__`. */
function readsWholeTurns({ effects: { variables } }: Program): boolean {
  return variables.mentionsOf("__history__").some(({ node }) => {
    const above = variables.cellOf(node).ancestorsOf(node).slice(0, 3);
    return !above.some((one) => /^(output|error|length)$/.test(propertyOf(one) ?? ""));
  });
}

/** A function that met an undefined variable would find it declared, and carry on. */
function checkStillUndefined({ steps }: Program, { ahead }: Declarations): void {
  const declared = new Set<string>();
  for (const step of steps) {
    for (const { name } of ahead.get(step) ?? []) declared.add(name);
    const name = step.kind === "failed" ? undefinedName(step.error) : undefined;
    if (!name || !declared.has(name) || (step.stop && step.cell.namesIn(step.stop).includes(name))) continue;
    const why = `failed because ${ticked([name])} was not defined yet, which cannot be made to happen again`;
    throw refusal(step.where, why);
  }
}

function section(program: Program, step: Step, style: Style, declarations: Declarations): string {
  const { names } = style;
  const { turn, note } = step;
  const variables = (declarations.ahead.get(step) ?? []).map(({ name, inherits }) => {
    const value = inherits ? builtInText(name, { program, step, names }) : undefined;
    return value === undefined ? name : `${name} = ${value === name ? `globalThis.${name}` : value}`;
  });
  const code = writeTurn(program, step, style, declarations);
  const waits =
    code !== "" && step.kind !== "final" && [...program.floating.keys()].some((from) => from.turn.index <= turn.index);
  const lines = [
    note || program.steps.length > 1 ? comment(`Turn ${turn.index} ${note ?? ""}`) : "",
    variables.length > 0 ? `let ${variables.join(", ")};` : "",
    code,
    waits ? `await ${names.of("background")}.finished();` : "",
  ];
  if (program.readsHistory) {
    const texts = readsWholeTurns(program)
      ? { reply: turn.editedReply ?? turn.reply ?? "", code: turn.code ?? "" }
      : {};
    const fields = Object.entries({ ...texts, output: code === "" ? turn.output : "" });
    const entry = fields.map(([name, text]) => `${name}: ${quoted(text)}`).join(", ");
    lines.splice(1, 0, `__history__.push({ ${entry}, error: undefined });`);
    const error = turn.ending === "noCode" ? NO_CODE : turn.error;
    if (error && step.kind !== "final") lines.push(`__history__[${turn.index}].error = ${errorText(names, error)};`);
  }
  return lines.filter(Boolean).join("\n");
}

function ending({ recordedEnd, steps }: Program, { names, marksThrows }: Style): string {
  if (recordedEnd && "value" in recordedEnd) return `// A hook gave this result.\nreturn ${recordedEnd.value};`;
  if (recordedEnd) {
    const error = errorText(names, recordedEnd.error);
    return `// The record ends with this error.\nthrow ${marksThrows ? `${names.of("giveUp")}(${error})` : error};`;
  }
  const last = steps.at(-1) as Step;
  const ends = isExit(last.statements.findLast((statement) => !isHoisted(statement)));
  return ends ? "" : offPath(names, `turn ${last.turn.index} did not return`);
}

/** The parameters and the body of the function that does what an invoke did. */
export function writeFunction(program: Program, style: Style): string {
  const { steps, effects, readsHistory, floating } = program;
  const { variables } = effects;
  const { names } = style;
  const declarations = planDeclarations(steps, variables, isBuiltIn);
  checkStillUndefined(program, declarations);
  const echoes = readsHistory && steps.some((step) => givesValue(step, effects));
  const isUsed = (name: string) => variables.mentionsOf(name).length > 0 || (echoes && name === "_");
  const preamble = [
    readsHistory ? `const { __history__, console, print } = ${names.of("keepHistory")}();` : "",
    ...KEPT_BY_REPL.filter(isUsed).map((name) => `let ${name};`),
    floating.size > 0 ? `const ${names.of("background")} = ${names.of("backgroundWork")}();` : "",
  ].filter(Boolean);
  const sections = [...steps.map((step) => section(program, step, style, declarations)), ending(program, style)];
  let body = sections.filter(Boolean).join("\n\n");
  if (floating.size > 0) {
    body = `${block("try", [body])} ${block("finally", [`await ${names.of("background")}.finished();`])}`;
  }
  const read = inputsRead(program);
  const parameters = read.length > 0 ? `({ ${read.join(", ")} })` : "()";
  const text = block(parameters, [preamble.length > 0 ? `${preamble.join("\n")}\n` : "", body]);
  return text.replaceAll(new RegExp(KEPT_BREAK, "gu"), "\n");
}

/** Every syntax node of the code that the workflow keeps. */
export const keptNodes = ({ steps }: Program): AnyNode[] => steps.flatMap(({ statements }) => nodesInAll(statements));
