import { copyError, defineHidden } from "../values/error-copy.js";
import { CancelledError, ModelError } from "../values/errors.js";
import { cached } from "../values/once.js";
import { isError } from "../values/realm.js";
import type { AgentState } from "./agent-state.js";
import { restoreTurn, saveTurn } from "./checkpoint.js";
import { currentContext } from "./context.js";
import { DETAIL_NAMES, detailMarks, detailReader, type FailureDetails } from "./failure-details.js";
import type { Frame } from "./frame.js";
import type { HistoryEntry } from "./repl.js";

interface FailedInvoke {
  readonly frame: Frame;
  readonly state: AgentState;
  /** Whether agent code called `invoke`, and so gets the error. */
  readonly isForAgent: boolean;
}

/** Gives the error with which an invoke rejects: `error` or a copy of it, with the invoke's history and usage. */
export function withDetails(error: unknown, failed: FailedInvoke): unknown {
  if (!isError(error)) return error;
  const { frame, isForAgent } = failed;
  try {
    const details = { history: historyOf(error, failed), usage: { ...frame.usage } };
    return isForAgent ? errorForAgent(error, details) : errorForHost(error, details, frame);
  } catch {
    // Agent code can throw an error whose getters throw.
    return error;
  }
}

/** A copy of a child's error for the agent that called it. It is a copy because other runs may hold the original. */
export function errorForAgent(error: Error, details: FailureDetails): Error {
  const names = DETAIL_NAMES.filter((name) => !isOwnField(error, name));
  const copy = copyError(error);
  for (const name of names) defineHidden(copy, name, details[name]);
  for (const part of [details.usage, ...(details.history ?? [])]) if (part) detailMarks.set(part, { reader: "agent" });
  detailMarks.set(copy, { reader: "agent", names });
  return copy;
}

/** For each error that host code has been given, the run that it ended and the callers that got it there. */
const receivers = new WeakMap<Error, { readonly rootId: string; readonly callers: Set<string> }>();

/**
 * The host gets its own error back, since it may test that with `===`. If one object reaches two runs, or one caller
 * twice, there is no telling whose details a reader wants, so it has none. A signal's error is the runtime's own, so
 * each further caller gets a copy.
 */
function errorForHost(given: Error, details: FailureDetails, frame: Frame): Error {
  const isShared = receivers.has(given) || frame.parent?.lifetime.reason === given;
  const error = given instanceof CancelledError && isShared ? copyError(given) : given;
  if (!Object.isExtensible(error)) return error;
  const names = DETAIL_NAMES.filter((name) => !isOwnField(given, name));
  const caller = [frame.parent?.id, frame.callId];
  const { rootId, callers } = cached(receivers, error, () => ({ rootId: frame.root.id, callers: new Set<string>() }));
  const isAmbiguous = rootId !== frame.root.id || callers.has(caller.join());
  if (!isAmbiguous) callers.add(caller.join());
  for (const name of names) defineForCaller(error, name, isAmbiguous ? undefined : details[name], caller);
  detailMarks.set(error, { reader: "host", names });
  return error;
}

/** A user's field stays. The `usage` of a `ModelError` is that of one call, which the invoke's includes. */
function isOwnField(error: Error, name: keyof FailureDetails): boolean {
  if (name === "usage" && error instanceof ModelError) return false;
  return name in error && !detailReader(error, name);
}

/**
 * The host may throw this same object again, in another run. So inside a run only the invoke and the tool call that
 * started the failed one can read the value. The getter holds no frame, since the error may outlive the run.
 */
function defineForCaller(error: Error, name: string, value: unknown, [invokeId, callId]: (string | undefined)[]): void {
  Object.defineProperty(error, name, {
    get() {
      const { position } = currentContext();
      return !position || (position.frame.id === invokeId && position.callId === callId) ? value : undefined;
    },
    set(this: Error, replacement: unknown) {
      defineHidden(this, name, replacement);
    },
    enumerable: false,
    configurable: true,
  });
}

/** Copies as a checkpoint has them: text alone, which holds neither the invoke's REPL nor any of the host's objects. */
function historyOf(error: Error, { frame, state, isForAgent }: FailedInvoke): HistoryEntry[] | undefined {
  const { parent, repl, hasHistory, historyLimit, root } = frame;
  // In another REPL the child may have printed what its parent's hides.
  if (!hasHistory || (isForAgent && parent?.repl.hides && parent.repl !== repl)) return undefined;
  const turns = state.ownTurns();
  const last = state.isTurnRunning ? turns.pop() : undefined;
  // A replay does not run the code of a turn in which a sub-invoke was ended, and so could not give its output.
  if (last) turns.push(saveTurn({ ...last, output: parent ? "" : last.output, error }));
  return turns.map((turn) => {
    const entry = restoreTurn(turn);
    // Until its stack is first read, an error holds the objects whose methods were running.
    void entry.error?.stack;
    historyLimit.add(entry, entry.output, root.lifetime);
    return entry;
  });
}
