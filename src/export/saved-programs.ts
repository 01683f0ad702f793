// What a trace says of the saved programs that replied in place of a model.
import { type ProgramMark, type ProgramUse, programUse } from "../hooks/observers/program-use.js";
import type { TraceInvoke, TraceTurn } from "../journal/trace.js";

export const programOfTurn = (turn: TraceTurn | undefined): ProgramMark | undefined =>
  turn?.queries.findLast(({ side }) => !side)?.reply?.program;

export const modelTurnsOf = ({ turns }: TraceInvoke): TraceTurn[] => turns.filter((turn) => !programOfTurn(turn));

export function programUseOf({ turns, outcome }: TraceInvoke): ProgramUse | undefined {
  const program = programOfTurn(turns[0]);
  return program && programUse(program, { hasLaterTurn: turns.length > 1, hasReturned: outcome === "return" });
}
