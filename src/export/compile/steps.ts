import type { AnyNode, ReturnStatement } from "acorn";
import type { TraceError, TraceInvoke, TraceTurn } from "../../journal/trace.js";
import { isReplVariable, TurnCell } from "./cell.js";
import type { CodeEffect, EffectAnalysis } from "./effects.js";
import { refusal } from "./error.js";
import { encloses, nodesIn, nodesInAll, propertyOf, returnsIn } from "./syntax.js";
import { backticked, errorLine, oneLine } from "./text.js";

/** A recorded turn, and the part of its code that the workflow keeps. The analysis narrows `statements`. */
export interface TurnStep {
  readonly turn: TraceTurn;
  /** How a `CompileError` names the turn. */
  readonly where: string;
  readonly cell: TurnCell;
  /** `done`: ran to its end. `failed`: met an error. `rejected`: its result was refused. `final`: it was accepted. */
  kind: "done" | "failed" | "rejected" | "final";
  statements: readonly AnyNode[];
  /** The statement in which the code ended, if that was recorded. */
  readonly endedIn?: AnyNode;
  readonly error?: TraceError;
  /** Whether its result was a throw rather than a return. */
  readonly threw?: boolean;
  /** Completes the generated comment "Turn 3 …", if the kept code does not show what happened. */
  note?: string;
}

const LIMIT_ERRORS = /^(TimeLimit|MemoryLimit|Repl|Internal)Error$/;
const REFUSAL_ERRORS = /^(Policy|Usage|CallRefused|CallInterrupted)Error$/;
const LOST_CHANGE = "You stored an object of yours in one that you were given";
/** Release 0.1.0 recorded no `undone`, so only this note in the output shows it. */
const ROLLED_BACK = "[The REPL was put back to how it was before this turn.";

/** The statement in which the turn ended and those after it, or all of them if that was not recorded. */
export const tailStatements = ({ statements, endedIn }: TurnStep): readonly AnyNode[] =>
  statements.filter(({ start }) => start >= (endedIn?.start ?? 0));

export const agentChildren = ({ children }: TraceTurn) => children.filter(({ startedBy }) => startedBy === "agent");

export const undefinedName = (error: TraceError | undefined): string | undefined =>
  error?.name === "ReferenceError" ? /^'?([^\s']+)'? is not defined$/.exec(error.message)?.[1] : undefined;

function whyNothingRan({ turns }: TraceInvoke, turn: TraceTurn): string | undefined {
  if (turn.code === undefined) return "held no code.";
  if (turn.ending === "unfinished") return "is left out, because it never finished.";
  if (turn.byHook === "supplied") return "is left out, because a hook kept it from running.";
  const recordsStatements = turns.some(({ course }) => course?.statement !== undefined);
  const unparsed = recordsStatements && turn.course?.statement === undefined && turn.error?.name === "SyntaxError";
  return unparsed ? "is left out, because it had a syntax error." : undefined;
}

/** The sandbox raises `LOST_CHANGE` only after the code has ended or returned, so no statement failed. */
function stepAfterLostChange(step: Omit<TurnStep, "kind">, endedIn: AnyNode): TurnStep {
  if (returnsIn(endedIn).length === 0) return { ...step, kind: "done" };
  if (endedIn.type !== "ReturnStatement" && endedIn === step.statements.at(-1)) {
    throw refusal(step.where, "changed an object after storing a copy of it, and may or may not have returned");
  }
  return { ...step, kind: "rejected", endedIn, threw: false, note: "gave a result that the sandbox refused." };
}

export async function stepOf(invoke: TraceInvoke, turn: TraceTurn, where: string): Promise<TurnStep> {
  let note = whyNothingRan(invoke, turn);
  const cell = await TurnCell.of(note ? "" : (turn.code as string)).catch((error: Error) => {
    if (turn.error?.name !== "SyntaxError") throw refusal(where, `is not valid code (${oneLine(error.message)})`);
    note = "is left out, because it had a syntax error.";
    return TurnCell.of("");
  });
  const base = { turn, where, cell, statements: cell.statements };
  if (note) return { ...base, kind: "done", note };

  const { ending, error } = turn.course?.original ?? turn;
  if (ending === "continue" && !error) return { ...base, kind: "done" };
  const endedIn = cell.statements[turn.course?.statement ?? -1];
  if (ending === "continue" && endedIn && error?.message.startsWith(LOST_CHANGE))
    return stepAfterLostChange(base, endedIn);
  if (ending === "continue") return { ...base, kind: "failed", endedIn, error };
  const accepted = ending !== "rejected" && turn.byHook === undefined && !invoke.byHook;
  const why = turn.ending === "rejected" && turn.error ? `was refused: ${errorLine(turn.error)}` : "a hook replaced.";
  const threw = ending === "throw" || (ending === "rejected" && !turn.value);
  return {
    ...base,
    endedIn,
    threw,
    ...(accepted ? { kind: "final" } : { kind: "rejected", note: `gave a result that ${why}` }),
  };
}

/** Whether a variable's value is dead after `step`: later turns redeclare it before any read. */
export function isNeverReadAgain(name: string, step: TurnStep, steps: readonly TurnStep[]): boolean {
  const usesBy = ({ cell }: TurnStep) =>
    [...cell.uses.values()].filter((use) => isReplVariable(use) && use.name === name);
  const at = steps.indexOf(step);
  const captures = (earlier: TurnStep) => usesBy(earlier).some(({ node }) => earlier.cell.isDeferred(node));
  if (steps.slice(0, at).some(captures)) return false;
  const next = steps.slice(at + 1).find((later) => usesBy(later).length > 0);
  const first = next?.cell.statements.find((statement) => next.cell.namesIn(statement).includes(name));
  return !next || !first || usesBy(next).every((use) => !encloses(first, use.node) || use.declares !== undefined);
}

function cutBeforeFailure(step: TurnStep, note: string): void {
  const ran = ({ start, type }: AnyNode) => start < (step.endedIn?.start ?? 0) || type === "FunctionDeclaration";
  Object.assign(step, { kind: "done", statements: step.statements.filter(ran), note });
}

/** A workflow cannot stop where a limit stopped the turn. Drops the turn if it had no lasting effect, or throws. */
function dropStoppedTurn(step: TurnStep, steps: readonly TurnStep[], effects: EffectAnalysis): void {
  const undone = step.turn.course?.undone ?? step.turn.output.includes(ROLLED_BACK);
  const error = errorLine(step.error as TraceError);
  const persists = ({ external, name }: CodeEffect) =>
    external || (!undone && name !== undefined && !isNeverReadAgain(name, step, steps));
  if (effects.ofAll(step.statements).some(persists)) {
    throw refusal(step.where, `was stopped part way (${error}), and how much it had done by then is not known`);
  }
  Object.assign(step, { kind: "done", statements: [], note: `is left out, because it was stopped: ${error}` });
}

/** Whether the failed statement had no effect before the part of it that is certain to fail. */
function failsAtOnce({ cell, endedIn, error, turn }: TurnStep, effects: EffectAnalysis): boolean {
  if (!endedIn || (endedIn.type === "VariableDeclaration" && endedIn.declarations.length > 1)) return false;
  const actions = effects.of(endedIn).filter(({ kind }) => kind === "call" || kind === "change");
  const name = undefinedName(error);
  const missing = cell.usesIn(endedIn).find((use) => isReplVariable(use) && use.name === name && !use.declares);
  const site = name ? missing?.node : actions.toSorted((a, b) => a.node.end - b.node.end)[0]?.node;
  if (!site || effects.variables.cellOf(site) !== cell || !encloses(endedIn, site)) return false;
  // A call that encloses the failing part never ran.
  const failedFirst = actions.every(({ node }) => effects.variables.cellOf(node) === cell && encloses(node, site));
  const neverStarted = error?.name === "UsageError" && turn.children.length + turn.calls.length === 0;
  return failedFirst && (cell.runsExactlyOnce(site) || neverStarted);
}

/** Cuts a failed turn down to the statements that can be repeated, or throws a `CompileError`. */
export function trimFailedStep(step: TurnStep, steps: readonly TurnStep[], effects: EffectAnalysis): void {
  const { error, where } = step;
  if (step.kind !== "failed" || !error) return;
  if (LIMIT_ERRORS.test(error.name)) {
    dropStoppedTurn(step, steps, effects);
    return;
  }
  const refused = REFUSAL_ERRORS.test(error.name);
  const certain = (refused && error.name !== "CallInterruptedError") || undefinedName(error) !== undefined;
  if (certain && failsAtOnce(step, effects)) {
    cutBeforeFailure(step, `is left out from the statement that failed: ${errorLine(error)}`);
  } else if (refused && !error.message.startsWith("Importing ")) {
    const why = `was refused part of what it tried (${errorLine(error)}), which a workflow would go on to do`;
    throw refusal(where, why);
  }
}

/** Refuses a turn in which hooks or timing decided what the code got to do. */
export function checkRepeatable(step: TurnStep, effects: EffectAnalysis): void {
  const { turn, where, cell } = step;
  if (turn.ending === "unfinished") return;
  const trimmedRefusal = step.kind === "done" && REFUSAL_ERRORS.test(turn.error?.name ?? "");
  const blocked = turn.calls.filter(
    ({ started, indirect, file, outcome }) => !started && !indirect && !file && outcome !== "return",
  );
  if (blocked.length > Number(trimmedRefusal)) {
    const names = backticked(new Set(blocked.map(({ name }) => name)));
    throw refusal(where, `called ${names}, which a hook did not let run, and a workflow has no hooks`);
  }
  const usesPromise = (pattern: RegExp, among: AnyNode[]) =>
    among.some((node) => pattern.test(propertyOf(node) ?? "") && effects.variables.isFromGlobal(node, "Promise"));
  const children = agentChildren(turn);
  const races = usesPromise(/^(race|any)$/, nodesInAll(step.statements));
  if (races && (children.length > 1 || children[0]?.outcome === "cancelled")) {
    throw refusal(where, "raced sub-invokes, so its result depends on how fast the model was");
  }
  if (step.kind !== "failed" || !step.endedIn) return;
  const failedNodes = nodesIn(step.endedIn);
  const waits = turn.chance?.settled.length ?? 1;
  if (waits > 0 && usesPromise(/^all$/, failedNodes) && failedNodes.some((node) => actsAfterWaiting(node, effects))) {
    throw refusal(where, "failed inside Promise.all, and how far the other branches had got depends on timing");
  }
  const escapes = ({ argument }: ReturnStatement) =>
    argument?.type === "CallExpression" && !effects.isPure(argument) && cell.isInTry(argument);
  if (returnsIn(step.endedIn).some(escapes))
    throw refusal(where, "returned a promise from a try block, which then failed");
}

/** Finds async functions with effects after an `await`. The REPL cancels them when the turn fails; Node does not. */
function actsAfterWaiting(node: AnyNode, effects: EffectAnalysis): boolean {
  const use = effects.variables.useOf(node);
  const bodies = use ? effects.variables.functionsIn(use) : "async" in node && node.async ? [node] : [];
  return bodies.some((body) => {
    const all = effects.ofAll("body" in body ? [body.body as AnyNode] : []);
    const wait = all.find(({ kind }) => kind === "wait");
    return (
      wait && all.some(({ kind, node }) => kind !== "wait" && !encloses(wait.node, node) && node.end >= wait.node.end)
    );
  });
}
