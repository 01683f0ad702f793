// The `history` and `usage` on the error of an invoke that failed, and who may read them.

import { sharedState } from "../values/shared-state.js";
import type { HistoryEntry } from "./repl.js";
import type { RunUsage } from "./usage.js";

/** What the error of a failed invoke has besides its own fields. Neither is enumerable. */
export interface FailureDetails {
  /** The invoke's turns. Undefined if it had no `__history__`. */
  readonly history?: HistoryEntry[];
  /** The totals of the invoke and all its sub-invokes. */
  readonly usage?: RunUsage;
}

export const DETAIL_NAMES = ["history", "usage"] as const;

interface DetailsMark {
  /** Whether agent code or host code called the invoke. */
  readonly reader: "agent" | "host";
  /** The properties that are details. Absent for an object inside the details, all of which is the runtime's. */
  readonly names?: readonly PropertyKey[];
}

export const detailMarks = sharedState("failureDetails", () => new WeakMap<object, DetailsMark>());

/**
 * Who may read a property, if it is a detail or a field inside one. Details for the agent are exempt from `properties`
 * policies. Details for the host are kept from agent code, since they may show inputs that it was never given.
 */
export function detailReader(object: object, key: PropertyKey): DetailsMark["reader"] | undefined {
  const mark = detailMarks.get(object);
  return mark?.names?.includes(key) === false ? undefined : mark?.reader;
}
