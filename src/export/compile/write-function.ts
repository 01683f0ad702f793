import type { AnyNode } from "acorn";
import type { TraceError } from "../../journal/trace.js";
import { type DeclarationPlan, planDeclarations, SET_BY_REPL } from "./declarations.js";
import { refusal } from "./error.js";
import type { InvokeProgram } from "./program.js";
import { setsLastValue } from "./prune.js";
import { builtInText, isBuiltIn } from "./rewrite-globals.js";
import { type TurnStep, undefinedName } from "./steps.js";
import { isExit, isHoisted, nodesInAll, propertyOf } from "./syntax.js";
import { backticked, block, comment, LITERAL_NEWLINE, type NameAllocator, quoted } from "./text.js";
import { offPath, type WriteOptions, writeTurn } from "./write-turn.js";

const NO_CODE = { name: "SyntaxError", message: "The reply held no code." };

const errorText = (names: NameAllocator, { name, message }: TraceError) =>
  `${names.of("recordedError")}(${quoted(name)}, ${quoted(message)})`;

/** The names of the inputs that a program's code uses. */
export const inputsRead = ({ effects: { variables } }: InvokeProgram): string[] =>
  [...variables.host.inputs].filter((name) => variables.usesOf(name).length > 0);

/** Whether the code could read a turn's reply or code out of `__history__`. */
function readsWholeTurns({ effects: { variables } }: InvokeProgram): boolean {
  return variables.usesOf("__history__").some(({ node }) => {
    const above = variables.cellOf(node).ancestorsOf(node).slice(0, 3);
    return !above.some((one) => /^(output|error|length)$/.test(propertyOf(one) ?? ""));
  });
}

/** Refuses a turn that failed on an undefined variable inside a function, if the workflow declares it by then. */
function checkStillUndefined({ steps }: InvokeProgram, { ahead }: DeclarationPlan): void {
  const declared = new Set<string>();
  for (const step of steps) {
    for (const { name } of ahead.get(step) ?? []) declared.add(name);
    const name = step.kind === "failed" ? undefinedName(step.error) : undefined;
    if (!name || !declared.has(name) || (step.endedIn && step.cell.namesIn(step.endedIn).includes(name))) continue;
    const why = `failed because ${backticked([name])} was not defined yet, which cannot be made to happen again`;
    throw refusal(step.where, why);
  }
}

function section(program: InvokeProgram, step: TurnStep, options: WriteOptions, declarations: DeclarationPlan): string {
  const { names } = options;
  const { turn, note } = step;
  const variables = (declarations.ahead.get(step) ?? []).map(({ name, inherits }) => {
    const value = inherits ? builtInText(name, { program, step, names }) : undefined;
    return value === undefined ? name : `${name} = ${value === name ? `globalThis.${name}` : value}`;
  });
  const code = writeTurn(program, step, options, declarations);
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

function ending({ recordedEnd, steps }: InvokeProgram, { names, marksThrows }: WriteOptions): string {
  if (recordedEnd && "value" in recordedEnd) return `// A hook gave this result.\nreturn ${recordedEnd.value};`;
  if (recordedEnd) {
    const error = errorText(names, recordedEnd.error);
    return `// The record ends with this error.\nthrow ${marksThrows ? `${names.of("giveUp")}(${error})` : error};`;
  }
  const last = steps.at(-1) as TurnStep;
  const ends = isExit(last.statements.findLast((statement) => !isHoisted(statement)));
  return ends ? "" : offPath(names, `turn ${last.turn.index} did not return`);
}

/** Writes the parameter list and the body of the function that repeats an invoke. */
export function writeFunction(program: InvokeProgram, options: WriteOptions): string {
  const { steps, effects, readsHistory, floating } = program;
  const { variables } = effects;
  const { names } = options;
  const declarations = planDeclarations(steps, variables, isBuiltIn);
  checkStillUndefined(program, declarations);
  const echoes = readsHistory && steps.some((step) => setsLastValue(step, effects));
  const isUsed = (name: string) => variables.usesOf(name).length > 0 || (echoes && name === "_");
  const preamble = [
    readsHistory ? `const { __history__, console, print } = ${names.of("keepHistory")}();` : "",
    ...SET_BY_REPL.filter(isUsed).map((name) => `let ${name};`),
    floating.size > 0 ? `const ${names.of("background")} = ${names.of("backgroundWork")}();` : "",
  ].filter(Boolean);
  const sections = [...steps.map((step) => section(program, step, options, declarations)), ending(program, options)];
  let body = sections.filter(Boolean).join("\n\n");
  if (floating.size > 0) {
    body = `${block("try", [body])} ${block("finally", [`await ${names.of("background")}.finished();`])}`;
  }
  const read = inputsRead(program);
  const parameters = read.length > 0 ? `({ ${read.join(", ")} })` : "()";
  const text = block(parameters, [preamble.length > 0 ? `${preamble.join("\n")}\n` : "", body]);
  return text.replaceAll(new RegExp(LITERAL_NEWLINE, "gu"), "\n");
}

/** Every syntax node of the code that the workflow keeps. */
export const keptNodes = ({ steps }: InvokeProgram): AnyNode[] =>
  steps.flatMap(({ statements }) => nodesInAll(statements));
