import type { TraceInvoke, TraceTurn } from "../trace.js";
import { newTurn, queriesOf, walkInvokes } from "../tree.js";
import type { JournalLine } from "./lines.js";

export type ForkPoint = Pick<JournalLine<"fork">, "turn" | "settled">;

/**
 * Returns a copy of a record without what followed the point where the run diverged. That point is the prompt of the
 * turn or, if `settled` is given, that many settlements into the turn's code.
 */
export function forked(invoke: TraceInvoke, { turn: index, settled }: ForkPoint): TraceInvoke {
  const turn = invoke.turns[index];
  const kept = turn && (settled === undefined ? beforeItsReply(turn) : beforeItsEnd(turn, settled));
  const stays = new Set<object>([...(kept?.queries ?? []), ...(kept?.children ?? [])]);
  const lost = invoke.turns
    .slice(index)
    .flatMap(({ queries, children }) => [
      ...queries.filter((query) => !stays.has(query)),
      ...[...walkInvokes(children.filter((child) => !stays.has(child)))].flatMap(queriesOf),
    ]);
  const turns = [...invoke.turns.slice(0, index), ...(kept ? [kept] : [])];
  return { ...reopened(invoke), turns, discarded: [...(invoke.discarded ?? []), ...lost] };
}

export function reopened({ end, value, error, errorUsage, byHook, ...invoke }: TraceInvoke): TraceInvoke {
  return { ...invoke, outcome: "unfinished" };
}

/** The side calls, children and tool calls of hooks are matched by their content, so they can stay. */
const beforeItsReply = ({ index, queries, children, calls }: TraceTurn): TraceTurn => ({
  ...newTurn(index),
  queries: queries.filter((query) => query.side),
  children: children.filter((child) => child.startedBy === "hook"),
  calls: calls.filter((call) => call.indirect),
});

function beforeItsEnd(
  { end, value, error, byHook, course, observation, nextTranscript, ...turn }: TraceTurn,
  settled: number,
): TraceTurn {
  const chance = turn.chance && { ...turn.chance, settled: turn.chance.settled.slice(0, settled) };
  return { ...turn, ending: "unfinished", output: "", ...(chance && { chance }) };
}
