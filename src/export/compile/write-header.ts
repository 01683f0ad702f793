import { isBuiltin } from "node:module";
import type { AnyNode } from "acorn";
import { type DispatchPlan, hasSequence, identityOf, needsRecordedInputs, pinnedInputs } from "./dispatch-rules.js";
import type { CompiledFunction, CompiledInvoke } from "./functions.js";
import { literalsFromOutput } from "./literals.js";
import { importOutcome } from "./rewrite-globals.js";
import { pathOf, propertyOf } from "./syntax.js";
import { backticked, comment, errorLine, namesOf, oneLine, proseList } from "./text.js";
import { keptNodes } from "./write-function.js";

export interface WorkflowFacts extends DispatchPlan {
  readonly root: CompiledInvoke;
  readonly functions: readonly CompiledFunction[];
  /** The scope variables that any invoke's code uses. */
  readonly usedScope: ReadonlySet<string>;
  /** The inputs that the caller must pass, and (`pinned`) those that must have their recorded values. */
  readonly needed: readonly string[];
  readonly pinned: readonly string[];
  /** Whether the `returns` schema changed the recorded result. */
  readonly transformed: boolean;
}

const MAX_ITEMS = 25;
const NOTHING_HARD_CODED =
  "No hard-coded answer was found. The model saw the inputs, so its code may still assume things about them.";
const AFTER_NODE_20 =
  /^(union|intersection|difference|symmetricDifference|is(Subset|Superset)Of|isDisjointFrom|fromAsync|withResolvers|toArray|sumPrecise|getOrInsert(Computed)?|fromBase64|toBase64)$/;
const NONDETERMINISTIC = /^(Math\.random|Date\.now|performance\.now|crypto\.\w+)$/;

function bulletList(title: string, items: readonly string[]): string[] {
  const unique = [...new Set(items)];
  const more =
    unique.length > MAX_ITEMS ? [`and ${unique.length - MAX_ITEMS} more, each noted above its function.`] : [];
  return unique.length > 0
    ? [[title, ...[...unique.slice(0, MAX_ITEMS), ...more].map((item) => `- ${item}`)].map(comment).join("\n")]
    : [];
}

/** Describes what is hard-coded in a function, if anything. */
export function hardCodedSummary({ program }: CompiledFunction): string | undefined {
  const { recordedEnd, result } = program;
  if (recordedEnd && "value" in recordedEnd)
    return `the whole result, which a hook gave: ${oneLine(recordedEnd.value, 70)}`;
  if (recordedEnd || result.hardCoded.length === 0) return undefined;
  return result.constant ? `the whole result: ${result.hardCoded[0]}` : proseList(result.hardCoded, 4);
}

function outcomeText({ invoke }: CompiledInvoke): string {
  const error = invoke.error ? errorLine(invoke.error) : "";
  if (invoke.outcome === "return") return "The recorded run succeeded.";
  if (invoke.outcome === "throw")
    return `THE RECORDED RUN FAILED, and on its inputs so does this workflow. It threw ${error}`;
  const how = invoke.outcome === "unfinished" ? "Its record stops before the end." : `It was ended by ${error}`;
  return `THE RECORDED RUN FAILED. This workflow does what it had done by then, and throws. ${how}`;
}

function inputsText({ root, needed, pinned }: WorkflowFacts): string {
  const free = needed.filter((name) => !pinned.includes(name));
  const optional = pinned.filter((name) => !needed.includes(name));
  const sentences = [
    free.length > 0 ? `Pass ${backticked(free)}, with the shape that the recorded run had.` : "",
    pinned.length > 0
      ? `The code is written for the recorded ${backticked(pinned)}, and throws on any other value.`
      : "",
    optional.length > 0 ? `You may leave out ${backticked(optional)}.` : "",
    root.invoke.editedInputs ? "A hook had changed the inputs: pass them as it left them." : "",
  ];
  return sentences.filter(Boolean).join(" ") || "It needs no inputs.";
}

function functionCautions(fn: CompiledFunction, facts: WorkflowFacts): string[] {
  const { name, invokes, program } = fn;
  const turns = invokes.flatMap(({ invoke }) => invoke.turns);
  const exposed = (compiled: CompiledInvoke) => needsRecordedInputs(compiled) || program.result.hardCoded.length > 0;
  const unchecked = invokes.flatMap((compiled) =>
    pinnedInputs(compiled, facts.usedScope).filter(
      (input) => !identityOf(input) && (exposed(compiled) || !input.preview.startsWith("(")),
    ),
  );
  const seen = invokes.slice(0, 20).flatMap(({ program, invoke }) => literalsFromOutput(program.steps, invoke));
  const supplied = turns.flatMap(({ calls }) =>
    calls.filter(({ started, outcome }) => !started && outcome === "return"),
  );
  const edited = [...namesOf(supplied), ...turns.flatMap(({ course }) => course?.editedTools ?? [])];
  const failed = program.steps.filter(({ kind, statements }) => kind === "failed" && statements.length > 0);
  const indirect = turns.some(({ children }) => children.some(({ startedBy }) => /host|tool/.test(startedBy)));
  const loosened = facts.generalised.get(fn);
  const { recordedEnd } = program;
  const ended = fn !== facts.root.fn && recordedEnd && "error" in recordedEnd && recordedEnd.error;
  const cautions = [
    unchecked.length > 0 &&
      `may be written for the recorded ${backticked(new Set(namesOf(unchecked)))}, which is too large or not plain enough to check.`,
    seen.length > 0 &&
      `holds ${proseList([...new Set(seen)])}, which the model may have copied from what it had printed.`,
    loosened &&
      `was written alike for different values of ${backticked(loosened)}, and is taken to serve for other such values.`,
    facts.conflicting.has(fn) && "serves only its recorded inputs, because the same question got other code too.",
    failed.length > 0 &&
      `met an error in turn ${proseList(failed.map(({ turn }) => String(turn.index)))}. What follows is the model's answer to that error.`,
    ended && `never gave a result, and throws ${errorLine(ended)}`,
    edited.length > 0 && `calls ${backticked(new Set(edited))} itself, where a hook had supplied or changed a call.`,
    indirect && "calls a function of yours that started invokes of its own. Those are not compiled.",
  ];
  return cautions.flatMap((caution) => (caution ? [`${name}() ${caution}`] : []));
}

function moduleCautions({ functions, rules, transformed }: WorkflowFacts): string[] {
  const modules = functions.flatMap(({ program }) => {
    const { policy } = program.settings;
    const sources = keptNodes(program).flatMap((node) =>
      /^Import(Decl|Expr)/.test(node.type) && "source" in node && node.source?.type === "Literal"
        ? [String(node.source.value)]
        : [],
    );
    return sources.filter((name) => policy && /module|library/.test(importOutcome(policy, name)) && !isBuiltin(name));
  });
  const nodes = functions.flatMap(({ program }) => keptNodes(program));
  const isIteratorHelper = (node: AnyNode) =>
    node.type === "MemberExpression" &&
    node.object.type === "CallExpression" &&
    node.object.arguments.length === 0 &&
    /^(keys|values|entries)$/.test(propertyOf(node.object.callee) ?? "") &&
    !/^(next|then|catch|length)$/.test(propertyOf(node) ?? "next");
  const newer = nodes.flatMap((node) =>
    AFTER_NODE_20.test(propertyOf(node) ?? "") || isIteratorHelper(node) ? [propertyOf(node) as string] : [],
  );
  const isNondeterministic = (node: AnyNode) =>
    NONDETERMINISTIC.test(pathOf(node) ?? "") ||
    (node.type === "NewExpression" && pathOf(node.callee) === "Date" && node.arguments.length === 0);
  const cautions = [
    transformed &&
      "The run's `returns` schema changed the result. Pass that schema too: workflow(inputs, { returns }).",
    hasSequence(rules) &&
      "Some sub-invokes were asked the same and answered differently. Their answers are given in the recorded order.",
    nodes.some(isNondeterministic) &&
      "It reads the clock or draws random numbers, so its result can differ from the recorded one.",
    functions.some(({ text }) => /\bfileApi\d*\b|\bfs\d*\./.test(text)) &&
      "It uses files, and is not held to the paths that the REPL allowed.",
    modules.length > 0 && `It imports ${backticked(new Set(modules))}, which must be found from this file.`,
    newer.length > 0 && `It uses ${backticked(new Set(newer))}, which the sandbox has and Node 20 may lack.`,
  ];
  return cautions.filter((caution) => caution !== false);
}

/** Writes the module's opening comment: what a reader must know before trusting the workflow. */
export function writeHeader(facts: WorkflowFacts): string {
  const { root, functions } = facts;
  const hardCoded = functions.flatMap((fn) => {
    const what = hardCodedSummary(fn);
    return what ? [`${fn.name}(): ${what}`] : [];
  });
  const paragraphs = [
    comment(`Compiled by jaz-ts from a recorded run. It calls no model. ${outcomeText(root)}`),
    comment(
      "A model wrote this code, and it runs OUTSIDE THE SANDBOX, with no limits, approvals or checks of results. Read it before you run it.",
    ),
    comment(inputsText(facts)),
    ...(hardCoded.length > 0 ? bulletList("Hard-coded, not computed:", hardCoded) : [comment(NOTHING_HARD_CODED)]),
    ...bulletList("Take care:", [...moduleCautions(facts), ...functions.flatMap((fn) => functionCautions(fn, facts))]),
  ];
  return paragraphs.join("\n//\n");
}
