import type { AnyNode } from "acorn";
import type { TraceInvoke } from "../../journal/trace.js";
import { dispatchHelpers, type Needs, namesText, objectText, sameText, writeSubtasks } from "./dispatch.js";
import { refusal } from "./error.js";
import { inputsRead, keptNodes } from "./function.js";
import { type Facts, hardCoding, writeHeader } from "./header.js";
import { HELPERS, writeHelpers } from "./helpers.js";
import { type Program, programReader } from "./program.js";
import { exactly, pinnedInputs, questionsOf } from "./questions.js";
import { type Analysed, type Member, membersOf, namerFor, type Routine, subjectsOf, taskOf } from "./routines.js";
import { pathOf, propertyOf } from "./syntax.js";
import { block, comment, type Namer, namesOf, shown } from "./text.js";
import { abandonsInvokes } from "./turn.js";

const isTransformed = ({ invoke, program }: Analysed) =>
  !program.recordedEnd && invoke.turns.at(-1)?.course?.transformed === true;

const catches = (node: AnyNode) =>
  node.type === "TryStatement" || /^(catch|then|allSettled|any|race)$/.test(propertyOf(node) ?? "");

/** Whether an error could be taken for something other than the end of the workflow. */
const maySwallow = (program: Program) =>
  program.floating.size > 0 || program.steps.some(({ kind }) => kind === "failed") || keptNodes(program).some(catches);

const passesSchema = (program: Program) =>
  keptNodes(program).some(
    (node) =>
      node.type === "Property" && pathOf(node.key) === "returns" && program.effects.variables.isGiven(node.value),
  );

function writeRoutine(routine: Routine, isRoot: boolean): string {
  const { name, text, members } = routine;
  const task = isRoot ? undefined : taskOf((members[0] as Member).invoke);
  const count =
    members.length > 1
      ? `${members.length} sub-invokes ran this${task ? ", the first for" : "."}`
      : "A sub-invoke ran this for";
  const hardCoded = hardCoding(routine);
  const about = [
    task || members.length > 1 ? comment(`${count} ${shown(task ?? "", 160)}`) : "",
    hardCoded ? comment(`Hard-coded: ${hardCoded}`) : "",
  ];
  return [...about.filter(Boolean), `async function ${name}${text}`].join("\n");
}

function writeEntry({ root, needed, transformed }: Facts, needs: Needs, names: Namer): string {
  const { inputs } = root.invoke;
  const unused = namesOf(inputs).filter((name) => !needed.includes(name) && !needs.same.has(name));
  const fields = [
    needed.length > 0 ? `needed: ${namesText(needed)}` : "",
    needs.same.size > 0 ? `same: ${sameText(needs.same)}` : "",
    unused.length > 0 ? `unused: ${namesText(unused)}` : "",
  ];
  const scope = inputs.filter((input) => input.scope).map(({ name }) => `${name}: inputs.${name}`);
  const call = `${root.routine.name}(${needs.copies ? `${names.of("markGiven")}(inputs)` : "inputs"})`;
  const run = needs.context ? `${names.of("startRun")}(${objectText(scope)}, () => ${call})` : call;
  const noSchema = () =>
    `throw new ${names.of("WorkflowError")}("Pass the run's schema too: workflow(inputs, { returns }).");`;
  return block(
    `export default async function ${names.fresh("workflow")}(inputs = {}${transformed ? ", { returns } = {}" : ""})`,
    [
      `${names.of("checkInputs")}(inputs, ${objectText(fields.filter(Boolean))});`,
      transformed ? `if (!returns) ${noSchema()}` : "",
      transformed ? `return ${names.of("applySchema")}(returns, await ${run});` : `return ${run};`,
    ],
  );
}

/** Whether a question is asked twice, which only a count can tell apart. */
function repeatsQuestion(children: readonly Analysed[]): boolean {
  const programs = new Map<string, Program>();
  return children.some(({ invoke, program }) => {
    const key = JSON.stringify(invoke.inputs.map(({ name, digest }) => [name, digest]).sort());
    return (programs.get(key) ?? programs.set(key, program).get(key)) !== program;
  });
}

export async function writeModule(invoke: TraceInvoke): Promise<string> {
  const programOf = programReader();
  const analysed: Analysed[] = [];
  for (const subject of subjectsOf(invoke)) analysed.push({ ...subject, program: await programOf(subject) });
  const [top, ...below] = analysed as [Analysed, ...Analysed[]];
  if (!top.program.recordedEnd || "error" in top.program.recordedEnd) {
    if (top.program.steps.every(({ cell }) => cell.statements.length === 0)) throw refusal(top.label, "ran no code");
  }

  const programs = [...new Set(analysed.map(({ program }) => program))];
  const scoped = below.some((child) => child.invoke.inputs.some(({ scope }) => scope));
  const delegates = programs.some(({ effects }) => effects.variables.mentionsOf("invoke").length > 0);
  const context = delegates && (scoped || programs.some(maySwallow) || repeatsQuestion(below));
  const showsCopies =
    programs.some(({ crossings }) => crossings.matter) || below.some(({ program }) => program.crossings.changesGiven);
  const copies = top.program.setting.copies && showsCopies;
  const names = namerFor(programs);
  const [root, ...children] = membersOf(top, below, { names, copies, marksThrows: context }) as [Member, ...Member[]];

  const inScope = (member: Member) => namesOf(member.invoke.inputs.filter(({ scope }) => scope));
  const used = new Set(
    [root, ...children].flatMap((member) => inScope(member).filter((name) => member.program.answer.inputs.has(name))),
  );
  const found = questionsOf(children, used);
  const readBelow = new Set([
    ...children.flatMap(({ program }) => inputsRead(program)),
    ...found.questions.flatMap(({ same }) => [...same.keys()]),
  ]);
  const needed = [...new Set([...inputsRead(root.program), ...inScope(root).filter((name) => readBelow.has(name))])];
  const same = exactly(pinnedInputs(root, used));
  const schemas = children.some(isTransformed) || programs.some(passesSchema);
  const cancels = programs.some((program) => program.steps.some((step) => abandonsInvokes(step, program)));
  const needs = { context, cancels, copies, schemas, questions: found.questions, same };
  const routines = [...new Set([root, ...children].map(({ routine }) => routine))];
  const facts = { ...found, root, routines, used, needed, same: [...same.keys()], transformed: isTransformed(root) };

  const entry = writeEntry(facts, needs, names);
  const { imports, helpers } = writeHelpers(names, { ...dispatchHelpers(needs), ...HELPERS });
  const parts = [
    writeHeader(facts),
    imports.join("\n"),
    entry,
    ...routines.map((routine) => writeRoutine(routine, routine === root.routine)),
    names.asked.includes("subtaskTable") ? writeSubtasks(needs, names) : "",
    "// The rest stands in for the runtime.",
    ...helpers,
  ];
  return `${parts.filter(Boolean).join("\n\n")}\n`;
}
