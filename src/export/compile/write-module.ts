import type { AnyNode } from "acorn";
import type { TraceInvoke } from "../../journal/trace.js";
import { exactConstraints, pinnedInputs, planDispatch } from "./dispatch-rules.js";
import { refusal } from "./error.js";
import {
  type AnalysedInvoke,
  allocatorFor,
  type CompiledFunction,
  type CompiledInvoke,
  compileInvokes,
  invokesToCompile,
  taskOf,
} from "./functions.js";
import { cachedAnalyser, type InvokeProgram } from "./program.js";
import { pathOf, propertyOf } from "./syntax.js";
import { comment, namesOf, oneLine } from "./text.js";
import { dispatchHelpers, writeEntry, writeSubtasks } from "./write-dispatch.js";
import { inputsRead, keptNodes } from "./write-function.js";
import { hardCodedSummary, writeHeader } from "./write-header.js";
import { HELPERS, writeHelpers } from "./write-helpers.js";
import { mayAbandonInvokes } from "./write-turn.js";

const isTransformed = ({ invoke, program }: AnalysedInvoke) =>
  !program.recordedEnd && invoke.turns.at(-1)?.course?.transformed === true;

const catches = (node: AnyNode) =>
  node.type === "TryStatement" || /^(catch|then|allSettled|any|race)$/.test(propertyOf(node) ?? "");

/** Whether the code might catch or ignore an error that must end the workflow. */
const maySwallow = (program: InvokeProgram) =>
  program.floating.size > 0 || program.steps.some(({ kind }) => kind === "failed") || keptNodes(program).some(catches);

const passesSchema = (program: InvokeProgram) =>
  keptNodes(program).some(
    (node) =>
      node.type === "Property" && pathOf(node.key) === "returns" && program.effects.variables.isHostValue(node.value),
  );

function writeDeclaration(fn: CompiledFunction, isRoot: boolean): string {
  const { name, text, invokes } = fn;
  const task = isRoot ? undefined : taskOf((invokes[0] as CompiledInvoke).invoke);
  const count =
    invokes.length > 1
      ? `${invokes.length} sub-invokes ran this${task ? ", the first for" : "."}`
      : "A sub-invoke ran this for";
  const hardCoded = hardCodedSummary(fn);
  const about = [
    task || invokes.length > 1 ? comment(`${count} ${oneLine(task ?? "", 160)}`) : "",
    hardCoded ? comment(`Hard-coded: ${hardCoded}`) : "",
  ];
  return [...about.filter(Boolean), `async function ${name}${text}`].join("\n");
}

/** Whether two sub-invokes had the same inputs and different programs, so that calls must be counted. */
function hasAmbiguousInputs(children: readonly AnalysedInvoke[]): boolean {
  const programs = new Map<string, InvokeProgram>();
  return children.some(({ invoke, program }) => {
    const key = JSON.stringify(invoke.inputs.map(({ name, digest }) => [name, digest]).sort());
    return (programs.get(key) ?? programs.set(key, program).get(key)) !== program;
  });
}

export async function writeModule(invoke: TraceInvoke): Promise<string> {
  const analyse = cachedAnalyser();
  const analysed: AnalysedInvoke[] = [];
  for (const each of invokesToCompile(invoke)) analysed.push({ ...each, program: await analyse(each) });
  const [top, ...below] = analysed as [AnalysedInvoke, ...AnalysedInvoke[]];
  if (!top.program.recordedEnd || "error" in top.program.recordedEnd) {
    if (top.program.steps.every(({ cell }) => cell.statements.length === 0)) throw refusal(top.label, "ran no code");
  }

  const programs = [...new Set(analysed.map(({ program }) => program))];
  const scoped = below.some((child) => child.invoke.inputs.some(({ scope }) => scope));
  const delegates = programs.some(({ effects }) => effects.variables.usesOf("invoke").length > 0);
  const context = delegates && (scoped || programs.some(maySwallow) || hasAmbiguousInputs(below));
  const showsCopies =
    programs.some(({ copySites }) => copySites.observable) ||
    below.some(({ program }) => program.copySites.changesHostData);
  const copies = top.program.settings.copies && showsCopies;
  const names = allocatorFor(programs);
  const { root, children } = compileInvokes(top, below, { names, copies, marksThrows: context });

  const inScope = ({ invoke }: CompiledInvoke) => namesOf(invoke.inputs.filter(({ scope }) => scope));
  const usedInScope = (each: CompiledInvoke) => inScope(each).filter((name) => each.program.result.inputs.has(name));
  const usedScope = new Set([root, ...children].flatMap(usedInScope));
  const dispatch = planDispatch(children, usedScope);
  const readBelow = new Set([
    ...children.flatMap(({ program }) => inputsRead(program)),
    ...dispatch.rules.flatMap(({ constraints }) => [...constraints.keys()]),
  ]);
  const needed = [...new Set([...inputsRead(root.program), ...inScope(root).filter((name) => readBelow.has(name))])];
  const constraints = exactConstraints(pinnedInputs(root, usedScope));
  const schemas = children.some(isTransformed) || programs.some(passesSchema);
  const cancels = programs.some((program) => program.steps.some((step) => mayAbandonInvokes(step, program)));
  const needs = {
    context,
    cancels,
    copies,
    shares: top.program.settings.shares,
    schemas,
    rules: dispatch.rules,
    constraints,
  };
  const functions = [...new Set([root, ...children].map(({ fn }) => fn))];
  const pinned = [...constraints.keys()];
  const facts = { ...dispatch, root, functions, usedScope, needed, pinned, transformed: isTransformed(root) };

  const entry = writeEntry(facts, needs, names);
  const { imports, helpers } = writeHelpers(names, { ...dispatchHelpers(needs), ...HELPERS });
  const parts = [
    writeHeader(facts),
    imports.join("\n"),
    entry,
    ...functions.map((fn) => writeDeclaration(fn, fn === root.fn)),
    names.requested.includes("subtaskTable") ? writeSubtasks(needs, names) : "",
    "// The rest stands in for the runtime.",
    ...helpers,
  ];
  return `${parts.filter(Boolean).join("\n\n")}\n`;
}
