import type { AnyNode, ExpressionStatement } from "acorn";
import MagicString from "magic-string";
import type { TraceError } from "../../journal/trace.js";
import { type DeclarationPlan, guardedStatements } from "./declarations.js";
import type { CodeEffect } from "./effects.js";
import type { InvokeProgram } from "./program.js";
import { setsLastValue } from "./prune.js";
import { type RewriteContext, rewriteGlobals } from "./rewrite-globals.js";
import { addSemicolon, insertAwait, protectText, redeclare, statementTexts, wrap } from "./rewrite-statements.js";
import { isNeverReadAgain, type TurnStep } from "./steps.js";
import { exitsIn, isExit, isHoisted, nodesIn } from "./syntax.js";
import { block, comment, errorLine, type NameAllocator, quoted } from "./text.js";

/** Choices that are made once for the whole module. */
export interface WriteOptions {
  readonly names: NameAllocator;
  /** Whether data is copied where the sandbox copied it. */
  readonly copies: boolean;
  /** Whether to mark a sub-invoke's deliberate `throw new …`, to distinguish it from a bug in its code. */
  readonly marksThrows: boolean;
}

const CODE_BUGS = /^(Type|Reference|Syntax|Range|URI|Policy)Error$/;

export const offPath = (names: NameAllocator, what: string): string => `throw ${names.of("offPath")}(${quoted(what)});`;

/** The arguments for `rethrowUnless`. A plain `Error` is also matched by its message, up to any number or quote. */
function expectedError({ name, message }: TraceError): string {
  const start = name === "Error" && !message.endsWith(" was thrown") ? /^[^\d"'`]{0,80}/u.exec(message)?.[0] : "";
  return [name, ...(start ? [start] : [])].map(quoted).join(", ");
}

const keepsResult = ({ steps, effects }: InvokeProgram, step: TurnStep) =>
  effects.variables.usesOf("__result__").length > 0 && isKeptByHook(steps, step);
const isKeptByHook = (steps: readonly TurnStep[], step: TurnStep) =>
  steps[steps.indexOf(step) + 1]?.turn.course?.changedVariables?.includes("__result__") === true;

/** Keeps the semicolon only if the original had one, because `addSemicolon` adds a missing one later. */
function replaceExit(exit: AnyNode, text: string, { step, code }: RewriteContext): void {
  code.overwrite(exit.start, exit.end, step.cell.source[exit.end - 1] === ";" ? text : text.slice(0, -1));
}

/** Replaces a refused `return` or `throw` with `leave`. Its value is still computed, since that may have effects. */
function discardExit(exit: AnyNode & { argument?: AnyNode | null }, leave: string, at: RewriteContext): void {
  const { program, step, code } = at;
  const { argument } = exit;
  const kept = keepsResult(program, step) && exit.type === "ReturnStatement";
  const keywordEnd = exit.start + (exit.type === "ReturnStatement" ? "return" : "throw").length;
  const valueStart = keywordEnd + (/^[ \t]*/.exec(step.cell.source.slice(keywordEnd, exit.end))?.[0].length ?? 0);
  const inList = /^(BlockStatement|SwitchCase|Program)$/.test(step.cell.parentOf(exit)?.type ?? "");
  if (!argument || (leave && !kept && program.effects.isPure(argument))) {
    replaceExit(exit, leave || ";", at);
    return;
  }
  const closed = step.cell.source[exit.end - 1] === ";";
  insertAwait(code, argument);
  const simple = /^(Call|Await|Member)Expression$/.test(argument.type) && argument.start === valueStart;
  const open = simple ? "" : kept ? "(" : "void (";
  code.update(exit.start, valueStart, `${inList ? "" : "{ "}${kept ? "__result__ = " : ""}${open}`);
  code.appendLeft(closed ? exit.end - 1 : exit.end, simple ? "" : ")");
  if (leave) code.appendLeft(exit.end, `${closed ? "" : ";"} ${leave}${inList ? "" : " }"}`);
}

function rewriteExits(statement: AnyNode, options: WriteOptions, at: RewriteContext): void {
  const { step, code, names, program } = at;
  const guarded = step.kind === "failed" && guardedStatements(step).includes(statement);
  const refused = step.kind === "rejected" && (!step.endedIn || statement === step.endedIn);
  for (const exit of exitsIn(statement)) {
    const { argument } = exit;
    const caught = step.cell.isInTry(exit);
    const { threw } = step;
    if (refused && (exit.type === "ThrowStatement") === threw && !(threw && caught)) {
      discardExit(exit, exit === statement && step.endedIn ? "" : `break turn${step.turn.index};`, at);
    } else if (exit.type === "ThrowStatement") {
      const afterFailure = guarded && step.endedIn !== undefined && statement !== step.endedIn;
      const final = argument?.type === "NewExpression" && (!guarded || afterFailure);
      if (final && (options.marksThrows || afterFailure)) wrap(code, argument, names.of("giveUp"));
    } else if (step.kind === "rejected" && !isKeptByHook(program.steps, step)) {
      const what = `turn ${step.turn.index} reached a return that no recorded check accepted`;
      replaceExit(exit, offPath(names, what), at);
    } else if (guarded && argument && !caught && !program.effects.isPure(argument)) insertAwait(code, argument);
  }
}

function rewriteTrailing({ program, step, code, names }: RewriteContext): void {
  const { expression, start } = step.cell.trailing as ExpressionStatement;
  const { effects, readsHistory } = program;
  const mayWait = effects.of(expression).some(({ kind }) => kind === "call" || kind === "wait");
  const read =
    setsLastValue(step, effects) && (readsHistory || effects.variables.usesOf("_").some(({ writes }) => !writes));
  const prints = step.kind === "done" && !setsLastValue(step, effects);
  if (!prints && (mayWait || read)) insertAwait(code, expression);
  if (!read) return;
  const helper = program.settings.policy?.modules ? "lastValueOrLibrary" : "lastValue";
  const keep = (value: string) => `_ = ${names.of(helper)}(_, ${value}`;
  const end = `${readsHistory ? ", console" : ""})`;
  // The assignment may be rewritten as a declaration, which cannot be wrapped in a call.
  const target = expression.type === "AssignmentExpression" && expression.start === start ? expression.left : undefined;
  if (target?.type === "Identifier") {
    code.appendLeft(expression.end, `;\n${keep(target.name)}${end}`);
    return;
  }
  const [open, close] = expression.type === "SequenceExpression" ? ["(", ")"] : ["", ""];
  code.prependRight(expression.start, keep(open)).appendLeft(expression.end, close + end);
}

function rewrite(at: RewriteContext, options: WriteOptions, { forms }: DeclarationPlan): void {
  const { program, step, code, names } = at;
  const { outgoing, incoming, copyingBack } = program.copySites;
  const copy = program.settings.shares ? "copyArgument" : "copyOut";
  const floating = new Map(program.floating.get(step)?.map(({ node, callback }) => [node, callback]));
  protectText(at);
  for (const statement of step.statements) {
    rewriteGlobals(statement, at);
    // Inner nodes first, so that wrappers which start or end together nest.
    for (const node of nodesIn(statement).reverse()) {
      if (options.copies && copyingBack.has(node)) wrap(code, node, names.of("copyBack"));
      if (options.copies && incoming.has(node)) wrap(code, node, names.of("markGiven"));
      if (options.copies && outgoing.has(node)) wrap(code, node, names.of(copy));
      if (floating.has(node)) wrap(code, node, `${names.of("background")}.${floating.get(node) ? "watch" : "add"}`);
    }
    rewriteExits(statement, options, at);
    if (statement === step.cell.trailing) rewriteTrailing(at);
    redeclare(statement, forms.get(statement), at);
    addSemicolon(statement, at);
  }
}

/** Whether the turns that recovered from a failure can safely run even if the failure does not recur. */
function maySucceedSafely(step: TurnStep, { effects, steps }: InvokeProgram): boolean {
  const isTransient = ({ kind, external, name }: CodeEffect) =>
    !external && kind !== "wait" && (name === undefined || isNeverReadAgain(name, step, steps));
  return CODE_BUGS.test(step.error?.name ?? "") && effects.ofAll(guardedStatements(step)).every(isTransient);
}

/** Whether a turn may have failed after starting a sub-invoke and before awaiting it. */
export function mayAbandonInvokes(step: TurnStep, { effects }: InvokeProgram): boolean {
  const { variables } = effects;
  const isUnawaited = (node: AnyNode) =>
    variables.parentOf(node)?.type !== "AwaitExpression" || variables.cellOf(node).isDeferred(node);
  const begun =
    step.kind === "failed" ? step.statements.filter(({ start }) => start <= (step.endedIn?.start ?? Infinity)) : [];
  return effects
    .ofAll(begun)
    .some(({ node, target }) => target && variables.isFromGlobal(target, "invoke") && isUnawaited(node));
}

/** Wraps the tail of a rejected turn in a labelled block, or of a failed turn in a `try` for the recorded error. */
function guard(body: string[], { program, step, names }: RewriteContext): string {
  const { index } = step.turn;
  const fallsThrough = !isExit(guardedStatements(step).at(-1));
  if (step.kind === "rejected") {
    return block(`turn${index}:`, [...body, fallsThrough ? offPath(names, `turn ${index} did not return`) : ""]);
  }
  const error = step.error as TraceError;
  const mustFail = fallsThrough && !maySucceedSafely(step, program);
  const tried = block("try", [...body, mustFail ? offPath(names, `turn ${index} did not fail`) : ""]);
  const why = comment(`The recorded run failed here and went on: ${errorLine(error)}`);
  const rethrow = `${names.of("rethrowUnless")}(error, ${expectedError(error)});`;
  const cancel = mayAbandonInvokes(step, program) ? `${names.of("cancelInvokes")}();` : "";
  return `${tried} ${block("catch (error)", [why, rethrow, cancel])}`;
}

/** Writes the kept statements of one turn, for the body of its invoke's function. */
export function writeTurn(program: InvokeProgram, step: TurnStep, options: WriteOptions, plan: DeclarationPlan) {
  if (step.statements.length === 0) return "";
  const at = { program, step, code: new MagicString(step.cell.source), names: options.names };
  rewrite(at, options, plan);
  const texts = statementTexts(step.cell, at.code);
  const kept = new Set(step.statements);
  const guarded = new Set(guardedStatements(step));
  const [hoisted, plain, inside]: [string[], string[], string[]] = [[], [], []];
  let carried = "";
  for (const statement of step.cell.statements) {
    const { lead, text } = texts.get(statement) as { lead: string; text: string };
    // A comment above a statement that is left out may be about what follows it.
    carried +=
      lead.trim() === "" && carried !== "" ? "" : lead.replace(/(^|\n)[ \t]+$/, "$1").replace(/([^\s])[ \t]*$/, "$1\n");
    if (!kept.has(statement)) continue;
    const moves = isHoisted(statement) && plan.forms.get(statement) !== "as written";
    (moves ? hoisted : guarded.has(statement) ? inside : plain).push(carried + text);
    carried = "";
  }
  return [...hoisted, ...plain, ...(inside.length > 0 ? [guard(inside, at)] : [])].join("\n").trim();
}
