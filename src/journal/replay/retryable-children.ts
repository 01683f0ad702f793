import type { TraceCall, TraceInvoke, TraceTurn } from "../trace.js";

export const hasSideEffect = ({ file }: TraceCall): boolean => file?.writes ?? true;

/** Whether an invoke ended with the error of its last model call. */
export const failedAtModel = ({ outcome, error, turns }: TraceInvoke): boolean =>
  outcome === "failed" && error !== undefined && turns.at(-1)?.queries.at(-1)?.error?.name === error.name;

/** Errors that do not show that the model is unreachable. */
const NO_OUTAGE = ["CancelledError", "ContextOverflowError"];

/**
 * The children of a turn that failed in a model outage, as when credit runs out, and after which the turn started
 * nothing with a cost or an effect. Until a model is told of such a failure, nothing recorded depends on it.
 */
export function retryableChildrenIn({ calls, children }: TraceTurn): Set<TraceInvoke> {
  const answered = children.filter(({ turns }) => turns[0]?.reply !== undefined);
  const latest = [...calls.filter(hasSideEffect), ...answered].reduce(
    (last, { start = Infinity }) => Math.max(last, start),
    0,
  );
  const retryableChildren = (child: TraceInvoke) =>
    failedAtModel(child) &&
    !NO_OUTAGE.includes(child.error?.name ?? "") &&
    (child.startedBy === "agent" || child.startedBy === "host") &&
    (child.end ?? 0) > latest;
  return new Set(children.filter(retryableChildren));
}
