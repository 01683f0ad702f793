import type { TraceCall, TraceInvoke, TraceTurn } from "../trace.js";

export const actsOnTheWorld = ({ file }: TraceCall): boolean => file?.writes ?? true;

/** Whether an invoke ended with the error of its last model call. */
export const failedAtModel = ({ outcome, error, turns }: TraceInvoke): boolean =>
  outcome === "failed" && error !== undefined && turns.at(-1)?.queries.at(-1)?.error?.name === error.name;

/** These say nothing of whether the model can be reached. */
const NO_OUTAGE = ["CancelledError", "ContextOverflowError"];

/**
 * The children of a turn whose model failed, as when credit runs out, and after which the turn began nothing that had
 * a cost or an effect. Until a model is told of such a failure, nothing in the record rests on it.
 */
export function strandedIn({ calls, children }: TraceTurn): Set<TraceInvoke> {
  const answered = children.filter(({ turns }) => turns[0]?.reply !== undefined);
  const latest = [...calls.filter(actsOnTheWorld), ...answered].reduce(
    (last, { start = Infinity }) => Math.max(last, start),
    0,
  );
  const stranded = (child: TraceInvoke) =>
    failedAtModel(child) &&
    !NO_OUTAGE.includes(child.error?.name ?? "") &&
    (child.startedBy === "agent" || child.startedBy === "host") &&
    (child.end ?? 0) > latest;
  return new Set(children.filter(stranded));
}
