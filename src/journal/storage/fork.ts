import type { TraceInvoke, TraceTurn } from "../trace.js";
import { newTurn, queriesOf, walk } from "../tree.js";
import type { JournalLine } from "./lines.js";

type Fork = Pick<JournalLine<"fork">, "turn" | "settled">;

/**
 * What is left of a record once its run has gone another way in a turn: from the turn's prompt, or, if `settled` is
 * given, from a point in its code. The invoke that is passed in stays as it is.
 */
export function forked(invoke: TraceInvoke, { turn: index, settled }: Fork): TraceInvoke {
  const turn = invoke.turns[index];
  const kept = turn && (settled === undefined ? beforeItsReply(turn) : beforeItsEnd(turn, settled));
  const stays = new Set<object>([...(kept?.queries ?? []), ...(kept?.children ?? [])]);
  const lost = invoke.turns
    .slice(index)
    .flatMap(({ queries, children }) => [
      ...queries.filter((query) => !stays.has(query)),
      ...[...walk(children.filter((child) => !stays.has(child)))].flatMap(queriesOf),
    ]);
  const turns = [...invoke.turns.slice(0, index), ...(kept ? [kept] : [])];
  return { ...reopened(invoke), turns, discarded: [...(invoke.discarded ?? []), ...lost] };
}

export function reopened({ end, value, error, byHook, ...invoke }: TraceInvoke): TraceInvoke {
  return { ...invoke, outcome: "unfinished" };
}

/** What hooks asked for is found again by what they asked, so it can stay. */
const beforeItsReply = ({ index, queries, children, calls }: TraceTurn): TraceTurn => ({
  ...newTurn(index),
  queries: queries.filter((query) => query.side),
  children: children.filter((child) => child.startedBy === "hook"),
  calls: calls.filter((call) => call.indirect),
});

function beforeItsEnd(
  { end, value, error, byHook, course, observation, ...turn }: TraceTurn,
  settled: number,
): TraceTurn {
  const chance = turn.chance && { ...turn.chance, settled: turn.chance.settled.slice(0, settled) };
  return { ...turn, ending: "unfinished", output: "", ...(chance && { chance }) };
}
