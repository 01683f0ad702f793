// Under "live", release 0.1.0 left logs that today's workers never write, so no cluster test can reach these cases.
import { expect, test } from "vitest";
import { ChildReplayGuard } from "../../dist/temporal/worker/child-replay-guard.js";

const started = (id, turn, order) => [{ started: id, place: [[turn, order]] }, []];

function pairsAfter(log, asked) {
  const guard = new ChildReplayGuard(() => false);
  for (const [entry, lines] of log) guard.read(entry, lines);
  return Object.fromEntries(guard.pair(new Map(Object.entries(asked))));
}

test("a child that was replaced by a second copy answers for no later child", () => {
  const log = [started("first", 0, 0), started("copy", 0, 0)];
  expect(pairsAfter(log, { same: [[0, 0]], next: [[0, 1]] })).toEqual({ same: "copy" });
});

test("a child of a discarded reply does not answer for the reply that replaced it", () => {
  const fork = [{ lines: {} }, [JSON.stringify({ type: "fork", invoke: "root", turn: 1 })]];
  const log = [started("kept", 0, 0), started("discarded", 1, 0), fork];
  expect(pairsAfter(log, { early: [[0, 0]], late: [[1, 0]] })).toEqual({ early: "kept" });
});
