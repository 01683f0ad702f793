// The run's errors, sorted into those that ended an invoke and those that its agent got past.
import { invokeAt, type PartPosition, partsByInvoke, run, type TracePosition } from "./run.js";

export interface RunError extends PartPosition {
  /** Absent if the agent went on, but its invoke did not return. */
  status?: "fatal" | "recovered";
}

const errorsByInvoke = partsByInvoke.map((positions, invoke): RunError[] => {
  const { inTrial, outcome } = invokeAt(invoke);
  if (inTrial) return [];
  const errors = positions.filter(({ part }) => part.kind === "error" && !part.isExpected && !part.repeats);
  // The error that ended an invoke is in its header, unless its last turn has it.
  const hasFailed = outcome === "throw" || outcome === "failed";
  const fatal = hasFailed && (errors.find(({ turn }) => turn === undefined) ?? errors.at(-1));
  return errors.map((error) => ({
    ...error,
    status: error === fatal ? "fatal" : outcome === "return" ? "recovered" : undefined,
  }));
});

const isFatal = ({ status }: RunError) => status === "fatal";

const endOf = ({ invoke, turn = -1 }: TracePosition) =>
  (invokeAt(invoke).turns[turn] ?? invokeAt(invoke)).span?.[1] ?? 0;

/** Fatal ones first. Then earliest first, and a child's before its parent's, so that a cause precedes its effect. */
export const allErrors = errorsByInvoke
  .flat()
  .sort((a, b) => Number(isFatal(b)) - Number(isFatal(a)) || endOf(a) - endOf(b) || b.invoke - a.invoke);

export interface ErrorCounts {
  fatal: number;
  other: number;
}

export function countErrors(errors: RunError[]): ErrorCounts {
  const fatal = errors.filter(isFatal).length;
  return { fatal, other: errors.length - fatal };
}

export const ownErrorCounts = errorsByInvoke.map(countErrors);

export const subtreeErrorCounts = errorsByInvoke.map(countErrors);
for (let index = run.invokes.length; index--; ) {
  const [counts, above] = [subtreeErrorCounts[index], subtreeErrorCounts[invokeAt(index).parent?.invoke ?? -1]];
  if (counts && above) Object.assign(above, { fatal: above.fatal + counts.fatal, other: above.other + counts.other });
}
