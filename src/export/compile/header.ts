import { isBuiltin } from "node:module";
import type { AnyNode } from "acorn";
import { keptNodes } from "./function.js";
import { importOutcome } from "./globals.js";
import { literalsSeenBefore } from "./literals.js";
import { hasSequence, identityOf, isFixed, pinnedInputs, type Questions } from "./questions.js";
import type { Member, Routine } from "./routines.js";
import { pathOf, propertyOf } from "./syntax.js";
import { comment, inWords, shown, shownError, ticked } from "./text.js";

export interface Facts extends Questions {
  readonly root: Member;
  readonly routines: readonly Routine[];
  /** The scope's variables that some code uses. */
  readonly used: ReadonlySet<string>;
  readonly needed: readonly string[];
  readonly same: readonly string[];
  readonly transformed: boolean;
}

const MAX_ITEMS = 25;
const NOTHING_HARD_CODED =
  "No hard-coded answer was found. The model saw the inputs, so its code may still assume things about them.";
const NEWER =
  /^(union|intersection|difference|symmetricDifference|is(Subset|Superset)Of|isDisjointFrom|fromAsync|withResolvers|toArray|sumPrecise|getOrInsert(Computed)?|fromBase64|toBase64)$/;
const CHANCE = /^(Math\.random|Date\.now|performance\.now|crypto\.\w+)$/;

function listed(title: string, items: readonly string[]): string[] {
  const unique = [...new Set(items)];
  const more =
    unique.length > MAX_ITEMS ? [`and ${unique.length - MAX_ITEMS} more, each noted above its function.`] : [];
  return unique.length > 0
    ? [[title, ...[...unique.slice(0, MAX_ITEMS), ...more].map((item) => `- ${item}`)].map(comment).join("\n")]
    : [];
}

/** What is hard-coded in a routine, if anything. */
export function hardCoding({ program }: Routine): string | undefined {
  const { recordedEnd, answer } = program;
  if (recordedEnd)
    return "value" in recordedEnd ? `the whole result, which a hook gave: ${shown(recordedEnd.value, 70)}` : undefined;
  if (answer.hardCoded.length === 0) return undefined;
  return answer.constant ? `the whole result: ${answer.hardCoded[0]}` : inWords(answer.hardCoded, 4);
}

function outcome({ invoke }: Member): string {
  const error = invoke.error ? shownError(invoke.error) : "";
  if (invoke.outcome === "return") return "The recorded run succeeded.";
  if (invoke.outcome === "throw")
    return `THE RECORDED RUN FAILED, and on its inputs so does this workflow. It threw ${error}`;
  const how = invoke.outcome === "unfinished" ? "Its record stops before the end." : `It was ended by ${error}`;
  return `THE RECORDED RUN FAILED. This workflow does what it had done by then, and throws. ${how}`;
}

function inputs({ root, needed, same }: Facts): string {
  const free = needed.filter((name) => !same.includes(name));
  const optional = same.filter((name) => !needed.includes(name));
  const sentences = [
    free.length > 0 ? `Pass ${ticked(free)}, with the shape that the recorded run had.` : "",
    same.length > 0 ? `The code is written for the recorded ${ticked(same)}, and throws on any other value.` : "",
    optional.length > 0 ? `You may leave out ${ticked(optional)}.` : "",
    root.invoke.editedInputs ? "A hook had changed the inputs: pass them as it left them." : "",
  ];
  return sentences.filter(Boolean).join(" ") || "It needs no inputs.";
}

function cautionsOn(routine: Routine, facts: Facts): string[] {
  const { name, members, program } = routine;
  const turns = members.flatMap(({ invoke }) => invoke.turns);
  const exposed = (member: Member) => isFixed(member) || program.answer.hardCoded.length > 0;
  const unchecked = members.flatMap((member) =>
    pinnedInputs(member, facts.used).filter(
      (input) => !identityOf(input) && (exposed(member) || !input.preview.startsWith("(")),
    ),
  );
  const seen = members.slice(0, 20).flatMap(({ program, invoke }) => literalsSeenBefore(program.steps, invoke));
  const supplied = turns.flatMap(({ calls }) =>
    calls.filter(({ started, outcome }) => !started && outcome === "return"),
  );
  const edited = [...supplied.map((call) => call.name), ...turns.flatMap(({ course }) => course?.editedTools ?? [])];
  const failed = program.steps.filter(({ kind, statements }) => kind === "failed" && statements.length > 0);
  const indirect = turns.some(({ children }) => children.some(({ startedBy }) => /host|tool/.test(startedBy)));
  const loosened = facts.generalised.get(routine);
  const { recordedEnd } = program;
  const ended = routine !== facts.root.routine && recordedEnd && "error" in recordedEnd && recordedEnd.error;
  const cautions = [
    unchecked.length > 0 &&
      `may be written for the recorded ${ticked(new Set(unchecked.map((input) => input.name)))}, which is too large or not plain enough to check.`,
    seen.length > 0 &&
      `holds ${inWords([...new Set(seen)])}, which the model may have copied from what it had printed.`,
    loosened &&
      `was written alike for different values of ${ticked(loosened)}, and is taken to serve for other such values.`,
    facts.rivals.has(routine) && "serves only its recorded inputs, because the same question got other code too.",
    failed.length > 0 &&
      `met an error in turn ${inWords(failed.map(({ turn }) => String(turn.index)))}. What follows is the model's answer to that error.`,
    ended && `never gave a result, and throws ${shownError(ended)}`,
    edited.length > 0 && `calls ${ticked(new Set(edited))} itself, where a hook had supplied or changed a call.`,
    indirect && "calls a function of yours that started invokes of its own. Those are not compiled.",
  ];
  return cautions.flatMap((caution) => (caution ? [`${name}() ${caution}`] : []));
}

function cautionsOnAll({ routines, questions, transformed }: Facts): string[] {
  const modules = routines.flatMap(({ program }) => {
    const { policy } = program.setting;
    const sources = keptNodes(program).flatMap((node) =>
      /^Import(Decl|Expr)/.test(node.type) && "source" in node && node.source?.type === "Literal"
        ? [String(node.source.value)]
        : [],
    );
    return sources.filter((name) => policy && importOutcome(policy, name) === "module" && !isBuiltin(name));
  });
  const nodes = routines.flatMap(({ program }) => keptNodes(program));
  const isIteratorHelper = (node: AnyNode) =>
    node.type === "MemberExpression" &&
    node.object.type === "CallExpression" &&
    node.object.arguments.length === 0 &&
    /^(keys|values|entries)$/.test(propertyOf(node.object.callee) ?? "") &&
    !/^(next|then|catch|length)$/.test(propertyOf(node) ?? "next");
  const newer = nodes.flatMap((node) =>
    NEWER.test(propertyOf(node) ?? "") || isIteratorHelper(node) ? [propertyOf(node) as string] : [],
  );
  const readsClock = (node: AnyNode) =>
    CHANCE.test(pathOf(node) ?? "") ||
    (node.type === "NewExpression" && pathOf(node.callee) === "Date" && node.arguments.length === 0);
  const cautions = [
    transformed &&
      "The run's `returns` schema changed the result. Pass that schema too: workflow(inputs, { returns }).",
    hasSequence(questions) &&
      "Some sub-invokes were asked the same and answered differently. Their answers are given in the recorded order.",
    nodes.some(readsClock) &&
      "It reads the clock or draws random numbers, so its result can differ from the recorded one.",
    routines.some(({ text }) => /\bfileApi\d*\b|\bfs\d*\./.test(text)) &&
      "It uses files, and is not held to the paths that the REPL allowed.",
    modules.length > 0 && `It imports ${ticked(new Set(modules))}, which must be found from this file.`,
    newer.length > 0 && `It uses ${ticked(new Set(newer))}, which the sandbox has and Node 20 may lack.`,
  ];
  return cautions.filter((caution) => caution !== false);
}

/** What a reader must know before trusting the workflow. */
export function writeHeader(facts: Facts): string {
  const { root, routines } = facts;
  const hardCoded = routines.flatMap((routine) => {
    const what = hardCoding(routine);
    return what ? [`${routine.name}(): ${what}`] : [];
  });
  const paragraphs = [
    comment(`Compiled by jaz-ts from a recorded run. It calls no model. ${outcome(root)}`),
    comment(
      "A model wrote this code, and it runs OUTSIDE THE SANDBOX, with no limits, approvals or checks of results. Read it before you run it.",
    ),
    comment(inputs(facts)),
    ...(hardCoded.length > 0 ? listed("Hard-coded, not computed:", hardCoded) : [comment(NOTHING_HARD_CODED)]),
    ...listed("Take care:", [...cautionsOnAll(facts), ...routines.flatMap((routine) => cautionsOn(routine, facts))]),
  ];
  return paragraphs.join("\n//\n");
}
