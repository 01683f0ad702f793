import type { RecordedStop } from "../../core/repl.js";
import { reviveError } from "../stored-errors.js";
import type { TraceError, TraceTurn } from "../trace.js";
import { FIRST_UNDONE_NOTE } from "../upgrade/first-wording.js";

/** The error of the time or memory limit that stopped a turn's code, if one did. */
export function limitErrorOf({ course, ending, error }: TraceTurn): TraceError | undefined {
  const own = course && (course.original ?? { ending, error });
  return own?.ending === "continue" && /^(Time|Memory)LimitError$/.test(own.error?.name ?? "") ? own.error : undefined;
}

/** Tells the REPL where to stop such a turn again. `stopNow` stops it without waiting for the code to get there. */
export function recordedStop(turn: TraceTurn): (RecordedStop & { stopNow(): void }) | undefined {
  const error = limitErrorOf(turn);
  if (!error) return undefined;
  const { output, course: { statement, steps, undone, refusedValue } = {} } = turn;
  const controller = new AbortController();
  return {
    ...{ output, statement, steps, refusedValue },
    error: reviveError(error),
    undone: undone ?? (steps === undefined && FIRST_UNDONE_NOTE.test(output) ? true : undefined),
    signal: controller.signal,
    stopNow: () => controller.abort(),
  };
}
