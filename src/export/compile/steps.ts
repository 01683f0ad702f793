import type { AnyNode, ReturnStatement } from "acorn";
import type { TraceError, TraceInvoke, TraceTurn } from "../../journal/trace.js";
import { Cell, isOfRepl } from "./cell.js";
import type { Effect, Effects } from "./effects.js";
import { refusal } from "./error.js";
import { encloses, nodesInAll, propertyOf, returnsIn, within } from "./syntax.js";
import { shown, shownError, ticked } from "./text.js";

/** A turn, and the part of its code that the workflow keeps. */
export interface Step {
  readonly turn: TraceTurn;
  /** How a refusal names it. */
  readonly where: string;
  readonly cell: Cell;
  /** `done` ran to its end, `failed` met an error, and `rejected` gave a result that did not become the invoke's. */
  kind: "done" | "failed" | "rejected" | "final";
  statements: readonly AnyNode[];
  /** The statement in which the code ended, if that was recorded. */
  readonly stop?: AnyNode;
  readonly error?: TraceError;
  /** Whether its result was a throw rather than a return. */
  readonly threw?: boolean;
  /** What became of the turn, if its code does not show that. */
  note?: string;
}

const LIMITS = /^(TimeLimit|MemoryLimit|Repl|Internal)Error$/;
const REFUSALS = /^(Policy|Usage|CallRefused|CallInterrupted)Error$/;
const LOST_CHANGE = "You stored an object of yours in one that you were given";
const ROLLED_BACK = "[The REPL was put back to how it was before this turn.";

/** The statements from the one that ended a turn on. Of an error's place nothing may be known, and then it is all. */
export const tailOf = ({ statements, stop }: Step): readonly AnyNode[] =>
  statements.filter(({ start }) => start >= (stop?.start ?? 0));

export const agentChildren = ({ children }: TraceTurn) => children.filter(({ startedBy }) => startedBy === "agent");

export const undefinedName = (error: TraceError | undefined): string | undefined =>
  error?.name === "ReferenceError" ? /^'?([^\s']+)'? is not defined$/.exec(error.message)?.[1] : undefined;

function whyNothingRan({ turns }: TraceInvoke, turn: TraceTurn): string | undefined {
  if (turn.code === undefined) return "held no code.";
  if (turn.ending === "unfinished") return "is left out, because it never finished.";
  if (turn.byHook === "supplied") return "is left out, because a hook kept it from running.";
  const placed = turns.some(({ course }) => course?.statement !== undefined);
  const unread = placed && turn.course?.statement === undefined && turn.error?.name === "SyntaxError";
  return unread ? "is left out, because it had a syntax error." : undefined;
}

/** The sandbox raises this error itself, once the code has run to its end or returned. */
function afterLostChange(step: Omit<Step, "kind">, stop: AnyNode): Step {
  if (returnsIn(stop).length === 0) return { ...step, kind: "done" };
  if (stop.type !== "ReturnStatement" && stop === step.statements.at(-1)) {
    throw refusal(step.where, "changed an object after storing a copy of it, and may or may not have returned");
  }
  return { ...step, kind: "rejected", stop, threw: false, note: "gave a result that the sandbox refused." };
}

export async function stepOf(invoke: TraceInvoke, turn: TraceTurn, where: string): Promise<Step> {
  let note = whyNothingRan(invoke, turn);
  const cell = await Cell.of(note ? "" : (turn.code as string)).catch((error: Error) => {
    if (turn.error?.name !== "SyntaxError") throw refusal(where, `is not valid code (${shown(error.message)})`);
    note = "is left out, because it had a syntax error.";
    return Cell.of("");
  });
  const base = { turn, where, cell, statements: cell.statements };
  if (note) return { ...base, kind: "done", note };

  const { ending, error } = turn.course?.original ?? turn;
  if (ending === "continue" && !error) return { ...base, kind: "done" };
  const stop = cell.statements[turn.course?.statement ?? -1];
  if (ending === "continue" && stop && error?.message.startsWith(LOST_CHANGE)) return afterLostChange(base, stop);
  if (ending === "continue") return { ...base, kind: "failed", stop, error };
  const stands = ending !== "rejected" && turn.byHook === undefined && !invoke.byHook;
  const why = turn.ending === "rejected" && turn.error ? `was refused: ${shownError(turn.error)}` : "a hook replaced.";
  const threw = ending === "throw" || (ending === "rejected" && !turn.value);
  return {
    ...base,
    stop,
    threw,
    ...(stands ? { kind: "final" } : { kind: "rejected", note: `gave a result that ${why}` }),
  };
}

/** Whether the turns after one make a variable anew before they read it. */
export function isForgotten(name: string, step: Step, steps: readonly Step[]): boolean {
  const mentions = ({ cell }: Step) => [...cell.uses.values()].filter((use) => isOfRepl(use) && use.name === name);
  const at = steps.indexOf(step);
  const kept = (earlier: Step) => mentions(earlier).some(({ node }) => earlier.cell.isDeferred(node));
  if (steps.slice(0, at).some(kept)) return false;
  const next = steps.slice(at + 1).find((later) => mentions(later).length > 0);
  const first = next?.cell.statements.find((statement) => next.cell.namesIn(statement).includes(name));
  return !next || !first || mentions(next).every((use) => !encloses(first, use.node) || use.declares !== undefined);
}

function stopBefore(step: Step, note: string): void {
  const ran = ({ start, type }: AnyNode) => start < (step.stop?.start ?? 0) || type === "FunctionDeclaration";
  Object.assign(step, { kind: "done", statements: step.statements.filter(ran), note });
}

/** What a limit cut off cannot be cut off at the same point again, so it must have left no mark. */
function leaveOutRunaway(step: Step, steps: readonly Step[], effects: Effects): void {
  const undone = step.turn.output.includes(ROLLED_BACK);
  const error = shownError(step.error as TraceError);
  const lasts = ({ outside, name }: Effect) =>
    outside || (!undone && name !== undefined && !isForgotten(name, step, steps));
  if (effects.ofAll(step.statements).some(lasts)) {
    throw refusal(step.where, `was stopped part way (${error}), and how much it had done by then is not known`);
  }
  Object.assign(step, { kind: "done", statements: [], note: `is left out, because it was stopped: ${error}` });
}

/** Whether a statement did nothing at all before the one thing in it that must fail. */
function failsAtOnce({ cell, stop, error, turn }: Step, effects: Effects): boolean {
  if (!stop || (stop.type === "VariableDeclaration" && stop.declarations.length > 1)) return false;
  const acts = effects.of(stop).filter(({ kind }) => kind === "call" || kind === "change");
  const name = undefinedName(error);
  const missing = cell.usesIn(stop).find((use) => isOfRepl(use) && use.name === name && !use.declares);
  const site = name ? missing?.node : acts.toSorted((a, b) => a.node.end - b.node.end)[0]?.node;
  if (!site || effects.variables.cellOf(site) !== cell || !encloses(stop, site)) return false;
  // What is called on the result of the failing part, or with it, never ran.
  const alone = acts.every(({ node }) => effects.variables.cellOf(node) === cell && encloses(node, site));
  const neverStarted = error?.name === "UsageError" && turn.children.length + turn.calls.length === 0;
  return alone && (cell.isCertain(site) || neverStarted);
}

/** Cuts a turn that met an error down to what can be done again, or refuses it. */
export function settleFailure(step: Step, steps: readonly Step[], effects: Effects): void {
  const { error, where } = step;
  if (step.kind !== "failed" || !error) return;
  if (LIMITS.test(error.name)) {
    leaveOutRunaway(step, steps, effects);
    return;
  }
  const refused = REFUSALS.test(error.name);
  const certain = (refused && error.name !== "CallInterruptedError") || undefinedName(error) !== undefined;
  if (certain && failsAtOnce(step, effects)) {
    stopBefore(step, `is left out from the statement that failed: ${shownError(error)}`);
  } else if (refused && !error.message.startsWith("Importing ")) {
    const why = `was refused part of what it tried (${shownError(error)}), which a workflow would go on to do`;
    throw refusal(where, why);
  }
}

/** Refuses a turn in which hooks or timing decided what the code got to do. */
export function checkRepeatable(step: Step, effects: Effects): void {
  const { turn, where, cell } = step;
  if (turn.ending === "unfinished") return;
  const cutOut = step.kind === "done" && REFUSALS.test(turn.error?.name ?? "");
  const held = turn.calls.filter(
    ({ started, indirect, file, outcome }) => !started && !indirect && !file && outcome !== "return",
  );
  if (held.length > Number(cutOut)) {
    const names = ticked(new Set(held.map(({ name }) => name)));
    throw refusal(where, `called ${names}, which a hook did not let run, and a workflow has no hooks`);
  }
  const uses = (pattern: RegExp, among: AnyNode[]) =>
    among.some((node) => pattern.test(propertyOf(node) ?? "") && effects.variables.isFrom(node, "Promise"));
  const children = agentChildren(turn);
  if (
    uses(/^(race|any)$/, nodesInAll(step.statements)) &&
    (children.length > 1 || children[0]?.outcome === "cancelled")
  ) {
    throw refusal(where, "raced sub-invokes, so its result depends on how fast the model was");
  }
  if (step.kind !== "failed" || !step.stop) return;
  const inStop = within(step.stop);
  const waits = turn.chance?.settled.length ?? 1;
  if (waits > 0 && uses(/^all$/, inStop) && inStop.some((node) => actsAfterWaiting(node, effects))) {
    throw refusal(where, "failed inside Promise.all, and how far the other branches had got depends on timing");
  }
  const escapes = ({ argument }: ReturnStatement) =>
    argument?.type === "CallExpression" && !effects.isPure(argument) && cell.isInTry(argument);
  if (returnsIn(step.stop).some(escapes))
    throw refusal(where, "returned a promise from a try block, which then failed");
}

/** The REPL cancels such a function when its turn fails, and plain JavaScript lets it go on. */
function actsAfterWaiting(node: AnyNode, effects: Effects): boolean {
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
