import type { ModelReply } from "../../core/model.js";

export type ProgramMark = NonNullable<ModelReply["program"]>;

/** What came of an invoke whose first reply was a saved program. */
export interface ProgramUse {
  readonly id: string;
  /** `stopped`: the invoke ended in the program's turn without a value, as when it is cancelled or paused. */
  readonly outcome: "served" | "fell_back" | "trial" | "stopped";
}

export const programText = ({ id, isTrial }: ProgramMark): string => `${isTrial ? "trial of" : "saved"} program ${id}`;

export function programUse(
  { id, isTrial }: ProgramMark,
  { hasLaterTurn, hasReturned }: { hasLaterTurn: boolean; hasReturned: boolean },
): ProgramUse {
  if (isTrial) return { id, outcome: "trial" };
  if (hasLaterTurn) return { id, outcome: "fell_back" };
  return { id, outcome: hasReturned ? "served" : "stopped" };
}
