import type { AnyNode, ExpressionStatement } from "acorn";
import MagicString from "magic-string";
import type { TraceError } from "../../journal/trace.js";
import { type Declarations, guardedIn } from "./declarations.js";
import type { Effect } from "./effects.js";
import { type Rewriting, rewriteGlobals } from "./globals.js";
import type { Program } from "./program.js";
import { givesValue } from "./prune.js";
import { awaited, pieces, protectText, redeclare, terminate, wrap } from "./statements.js";
import { isForgotten, type Step } from "./steps.js";
import { exitsIn, isExit, isHoisted, within } from "./syntax.js";
import { block, comment, type Namer, quoted, shownError } from "./text.js";

/** What the whole module has settled on. */
export interface Style {
  readonly names: Namer;
  /** Whether data is copied where the sandbox copied it. */
  readonly copies: boolean;
  /** Whether a sub-invoke's own `throw new …` must be told from a fault of its code. */
  readonly marksThrows: boolean;
}

const FAULTS_OF_CODE = /^(Type|Reference|Syntax|Range|URI|Policy)Error$/;

export const offPath = (names: Namer, what: string): string => `throw ${names.of("offPath")}(${quoted(what)});`;

/** Many errors are just an `Error`, so their message counts too, as far as it is unlikely to quote data. */
function expectedError({ name, message }: TraceError): string {
  const start = name === "Error" && !message.endsWith(" was thrown") ? /^[^\d"'`]{0,80}/u.exec(message)?.[0] : "";
  return [name, ...(start ? [start] : [])].map(quoted).join(", ");
}

const keepsResult = ({ steps, effects }: Program, step: Step) =>
  effects.variables.mentionsOf("__result__").length > 0 && isKeptByHook(steps, step);
const isKeptByHook = (steps: readonly Step[], step: Step) =>
  steps[steps.indexOf(step) + 1]?.turn.course?.changedVariables?.includes("__result__") === true;

/** A statement that has no semicolon gets one later, if it needs one. */
function replaceExit(exit: AnyNode, text: string, { step, code }: Rewriting): void {
  code.overwrite(exit.start, exit.end, step.cell.source[exit.end - 1] === ";" ? text : text.slice(0, -1));
}

/** A result that was refused is still computed, since that may have effects. */
function discard(exit: AnyNode & { argument?: AnyNode | null }, leave: string, at: Rewriting): void {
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
  awaited(code, argument);
  const bare = /^(Call|Await|Member)Expression$/.test(argument.type) && argument.start === valueStart;
  const open = bare ? "" : kept ? "(" : "void (";
  code.update(exit.start, valueStart, `${inList ? "" : "{ "}${kept ? "__result__ = " : ""}${open}`);
  code.appendLeft(closed ? exit.end - 1 : exit.end, bare ? "" : ")");
  if (leave) code.appendLeft(exit.end, `${closed ? "" : ";"} ${leave}${inList ? "" : " }"}`);
}

function rewriteExits(statement: AnyNode, style: Style, at: Rewriting): void {
  const { step, code, names, program } = at;
  const guarded = step.kind === "failed" && guardedIn(step).includes(statement);
  const refused = step.kind === "rejected" && (!step.stop || statement === step.stop);
  for (const exit of exitsIn(statement)) {
    const { argument } = exit;
    const caught = step.cell.isInTry(exit);
    const { threw } = step;
    if (refused && (exit.type === "ThrowStatement") === threw && !(threw && caught)) {
      discard(exit, exit === statement && step.stop ? "" : `break turn${step.turn.index};`, at);
    } else if (exit.type === "ThrowStatement") {
      const afterFailure = guarded && step.stop !== undefined && statement !== step.stop;
      const final = argument?.type === "NewExpression" && (!guarded || afterFailure);
      if (final && (style.marksThrows || afterFailure)) wrap(code, argument, names.of("giveUp"));
    } else if (step.kind === "rejected" && !isKeptByHook(program.steps, step)) {
      const what = `turn ${step.turn.index} reached a return that no recorded check accepted`;
      replaceExit(exit, offPath(names, what), at);
    } else if (guarded && argument && !caught && !program.effects.isPure(argument)) awaited(code, argument);
  }
}

function rewriteTrailing({ program, step, code, names }: Rewriting): void {
  const { expression, start } = step.cell.trailing as ExpressionStatement;
  const { effects, readsHistory } = program;
  const mayWait = effects.of(expression).some(({ kind }) => kind === "call" || kind === "wait");
  const read =
    givesValue(step, effects) && (readsHistory || effects.variables.mentionsOf("_").some(({ writes }) => !writes));
  const prints = step.kind === "done" && !givesValue(step, effects);
  if (!prints && (mayWait || read)) awaited(code, expression);
  if (!read) return;
  const keep = (value: string) => `_ = ${names.of("lastValue")}(_, ${value}`;
  const end = `${readsHistory ? ", console" : ""})`;
  // This assignment may become a declaration, which is no expression.
  if (
    expression.type === "AssignmentExpression" &&
    expression.left.type === "Identifier" &&
    expression.start === start
  ) {
    code.appendLeft(expression.end, `;\n${keep(expression.left.name)}${end}`);
    return;
  }
  const [open, close] = expression.type === "SequenceExpression" ? ["(", ")"] : ["", ""];
  code.prependRight(expression.start, keep(open)).appendLeft(expression.end, close + end);
}

function rewrite(at: Rewriting, style: Style, { forms }: Declarations): void {
  const { program, step, code, names } = at;
  const { leaving, arriving } = program.crossings;
  const floating = new Map(program.floating.get(step)?.map(({ node, callback }) => [node, callback]));
  protectText(at);
  for (const statement of step.statements) {
    rewriteGlobals(statement, at);
    // Inner nodes first, so that wrappers which start or end together nest.
    for (const node of within(statement).reverse()) {
      if (style.copies && arriving.has(node)) wrap(code, node, names.of("markGiven"));
      if (style.copies && leaving.has(node)) wrap(code, node, names.of("copyOut"));
      if (floating.has(node)) wrap(code, node, `${names.of("background")}.${floating.get(node) ? "watch" : "add"}`);
    }
    rewriteExits(statement, style, at);
    if (statement === step.cell.trailing) rewriteTrailing(at);
    redeclare(statement, forms.get(statement), at);
    terminate(statement, at);
  }
}

/** Whether the turns that mended a failure may follow even when it does not happen. */
function isHarmless(step: Step, { effects, steps }: Program): boolean {
  const leavesNoMark = ({ kind, outside, name }: Effect) =>
    !outside && kind !== "wait" && (name === undefined || isForgotten(name, step, steps));
  return FAULTS_OF_CODE.test(step.error?.name ?? "") && effects.ofAll(guardedIn(step)).every(leavesNoMark);
}

/** Whether a turn's error may have come between the start of a sub-invoke and the wait for it. */
export function abandonsInvokes(step: Step, { effects }: Program): boolean {
  const { variables } = effects;
  const isLoose = (node: AnyNode) =>
    variables.parentOf(node)?.type !== "AwaitExpression" || variables.cellOf(node).isDeferred(node);
  const begun =
    step.kind === "failed" ? step.statements.filter(({ start }) => start <= (step.stop?.start ?? Infinity)) : [];
  return effects.ofAll(begun).some(({ node, target }) => target && variables.isFrom(target, "invoke") && isLoose(node));
}

function guard(body: string[], { program, step, names }: Rewriting): string {
  const { index } = step.turn;
  const fallsThrough = !isExit(guardedIn(step).at(-1));
  if (step.kind === "rejected") {
    return block(`turn${index}:`, [...body, fallsThrough ? offPath(names, `turn ${index} did not return`) : ""]);
  }
  const error = step.error as TraceError;
  const insists = fallsThrough && !isHarmless(step, program);
  const tried = block("try", [...body, insists ? offPath(names, `turn ${index} did not fail`) : ""]);
  const why = comment(`The recorded run failed here and went on: ${shownError(error)}`);
  const rethrow = `${names.of("rethrowUnless")}(error, ${expectedError(error)});`;
  const cancel = abandonsInvokes(step, program) ? `${names.of("cancelInvokes")}();` : "";
  return `${tried} ${block("catch (error)", [why, rethrow, cancel])}`;
}

/** The statements of one turn, as they go in the function of its invoke. */
export function writeTurn(program: Program, step: Step, style: Style, declarations: Declarations): string {
  if (step.statements.length === 0) return "";
  const at = { program, step, code: new MagicString(step.cell.source), names: style.names };
  rewrite(at, style, declarations);
  const texts = pieces(step.cell, at.code);
  const kept = new Set(step.statements);
  const guarded = new Set(guardedIn(step));
  const [first, plain, inside]: [string[], string[], string[]] = [[], [], []];
  let carried = "";
  for (const statement of step.cell.statements) {
    const { lead, text } = texts.get(statement) as { lead: string; text: string };
    // A comment above a statement that is left out may be about what follows it.
    carried +=
      lead.trim() === "" && carried !== "" ? "" : lead.replace(/(^|\n)[ \t]+$/, "$1").replace(/([^\s])[ \t]*$/, "$1\n");
    if (!kept.has(statement)) continue;
    const moves = isHoisted(statement) && declarations.forms.get(statement) !== "as written";
    (moves ? first : guarded.has(statement) ? inside : plain).push(carried + text);
    carried = "";
  }
  return [...first, ...plain, ...(inside.length > 0 ? [guard(inside, at)] : [])].join("\n").trim();
}
