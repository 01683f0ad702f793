import { replFailure, TimeLimitError } from "../values/errors.js";
import { callerOf } from "./caller.js";
import { complete, emit, eventAt, hookFailed, send, spanContextOf, withExit } from "./dispatch.js";
import { isChance } from "./effects.js";
import type { Frame, InstalledHook } from "./frame.js";
import type { HookEvent } from "./hook.js";
import type { CellResult, Chance, ExecResult, HistoryEntry, ReplSession, StopPoint } from "./repl.js";
import { enforceReturns, refuseResult } from "./returns.js";
import { Turn } from "./turn.js";
import { unawaitedPromises } from "./unawaited-promises.js";
import { checkNames } from "./variables.js";

type ChanceWrapper = readonly [InstalledHook, (inner: Chance | undefined) => Chance];

type TurnSession = Pick<ReplSession, "exec" | "set" | "drop">;

interface ExecOptions {
  /** Set if the reply is replayed under earlier rules than today's. */
  readonly rules: number | undefined;
  /** The code of the invoke's earlier turns. */
  readonly cells: readonly string[];
  /** Called for each variable that a hook drops. */
  onDrop(name: string): void;
}

/** Runs the code of one turn, and keeps its history entry up to date. */
export function execute(
  frame: Frame,
  session: TurnSession,
  entry: HistoryEntry,
  { rules, cells, onDrop }: ExecOptions,
): Promise<ExecResult> {
  const span = spanContextOf(frame);
  const current = { code: entry.code, output: "" };
  const stages = async () => {
    let chance: Chance | undefined;
    const wrappers: ChanceWrapper[] = [];
    const changedVariables: string[] = [];
    const proposal = () => ({ code: current.code });
    await emit(
      span,
      "execEnter",
      proposal,
      ({ code, setVariables = {}, dropVariables = [], ...effects }, installed) => {
        chance = effects.chance ?? chance;
        if (effects.wrapChance) wrappers.push([installed, effects.wrapChance]);
        checkNames(frame.repl, Object.keys(setVariables));
        current.code = code ?? current.code;
        changedVariables.push(...dropVariables, ...Object.keys(setVariables));
        for (const name of dropVariables) {
          session.drop(name);
          onDrop(name);
        }
        for (const [name, value] of Object.entries(setVariables)) session.set(name, value);
      },
    );
    entry.code = current.code;
    chance = wrappers.reduce(applyWrapper, chance);

    const supplied = await send(span, "exec", proposal);
    const ran = supplied
      ? { result: supplied, output: "", facts: { statement: undefined, stoppedAt: undefined, wording: [] } }
      : await runCell(frame, session, new Turn(frame, entry, chance), current.code);
    current.output = ran.result.kind === "continue" ? ran.result.output : ran.output;

    // A value that passed in an earlier turn, and that a hook refused, may have changed since.
    frame.acceptedResult = undefined;
    // Hooks see a value only after it has passed `returns`, and a value that they substitute is checked too.
    const typed = await enforceReturns(frame, ran.result, current.output);
    // A supplied result is not the model's, and version 1 of the rules let promises through.
    const mayHavePromises = typed.kind === "return" && !supplied && rules !== 1;
    const promises = mayHavePromises ? await unawaitedPromises(frame, ran.result, [...cells, current.code]) : undefined;
    const checked = promises ? refuseResult(frame, promises, current.output) : typed;
    const results = { result: checked, unchecked: ran.result, supplied: supplied !== undefined };
    let latest = checked;
    const isLastTurn = (): boolean =>
      allowsNoMoreTurns(frame, eventAt(span, "execComplete", { ...facts, original: checked, result: latest }));
    const facts = {
      changedVariables,
      earlierTurns: frame.earlierTurns,
      isLastTurn,
      ...current,
      ...results,
      ...ran.facts,
    };
    const completed = await complete(span, "exec", facts, ({ replace }) => {
      latest = replace ?? latest;
    });
    const result = await enforceReturns(frame, completed, current.output);
    entry.output = current.output = result.kind === "continue" ? result.output : current.output;
    entry.error = result.kind === "return" ? undefined : result.error;
    return result;
  };
  return withExit(span, "execExit", () => current, stages);
}

function allowsNoMoreTurns({ lastTurnTests, blackboard }: Frame, event: object): boolean {
  // Limits written for version 0.1.0 put their test on the blackboard, under a name with this prefix.
  const written = Object.entries(blackboard).flatMap(([name, test]) => (name.startsWith("isLastTurn") ? [test] : []));
  const tests = [...lastTurnTests, ...written];
  return tests.some((test) => typeof test === "function" && test(event as HookEvent<"execComplete">));
}

function applyWrapper(inner: Chance | undefined, [installed, wrap]: ChanceWrapper): Chance | undefined {
  try {
    const chance = wrap(inner);
    if (!isChance(chance as never)) throw new Error("it must give { seed, now, wait }");
    return chance;
  } catch (error) {
    const failure = hookFailed(installed, "wrapChance", error);
    if (failure) throw failure;
    return inner;
  }
}

/** The code is not read from the history, which agent code can change after hooks have checked it. */
async function runCell(frame: Frame, session: TurnSession, turn: Turn, code: string) {
  let cell: CellResult = { kind: "continue" };
  let ranToItsEnd = false;
  const stopSignal = turn.chance?.stop?.signal;
  const cutShort = () => turn.cancelPending();
  stopSignal?.addEventListener("abort", cutShort);
  try {
    cell = await frame.lifetime.race(session.exec(code, turn.index, callerOf(frame, turn)));
    ranToItsEnd = cell.kind === "continue" && !cell.error && !turn.chance?.stop;
  } catch (cause) {
    frame.lifetime.check();
    // A REPL may reject when its caller is cancelled.
    if (turn.stoppedBy) cell = { kind: "continue", error: turn.stoppedBy };
    else if (!stopSignal?.aborted) throw replFailure(cause);
  } finally {
    stopSignal?.removeEventListener("abort", cutShort);
    if (!ranToItsEnd) turn.cancelPending();
    if (turn.pending.any) await turn.pending.settled();
  }
  const output = turn.closeOutput(cell.kind === "continue");
  const { statement, stoppedAt, trace, ...ending } = cell;
  const wording = [...turn.wording];
  const stop = turn.chance?.stop;
  if (stop) {
    const result: ExecResult = { kind: "continue", output: stop.output, error: stop.error };
    // A much slower engine runs out of time before the recorded step. Hooks then get the step that it reached.
    const ranOut = "error" in ending && ending.error !== stop.error && ending.error instanceof TimeLimitError;
    const point = ranOut && Number(stoppedAt?.steps) < Number(stop.steps) ? { ...stop, ...stoppedAt } : stop;
    return {
      result,
      output: stop.output,
      facts: { statement: stop.statement, stoppedAt: validStopPoint(point), wording },
    };
  }
  const result: ExecResult = ending.kind === "continue" ? { ...ending, output, ...(trace && { trace }) } : ending;
  const point = turn.refusedValue ? { ...stoppedAt, refusedValue: turn.refusedValue } : stoppedAt;
  const facts = { statement: validCount(statement), stoppedAt: point && validStopPoint(point), trace, wording };
  return { result, output, facts };
}

/** Agent code can influence the counts that a REPL reports, so only valid ones are kept. */
const validCount = (value: number | undefined) =>
  Number.isSafeInteger(value) && Number(value) >= 0 ? value : undefined;

const validStopPoint = ({ steps, undone, refusedValue }: StopPoint): StopPoint => ({
  steps: validCount(steps),
  undone: undone && true,
  refusedValue: validCount(refusedValue),
});
