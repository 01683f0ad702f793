import { isOfFirstRelease } from "../upgrade/first-release.js";
import type { Lead } from "./chance.js";
import type { Follower } from "./cursor.js";
import { Script } from "./script.js";
import { recordedStop } from "./stop.js";
import { hasEnded } from "./turn-record.js";

/** Sets a follower up for the code of a turn, and gives what that code is to follow if it is recorded. */
export function leadIn(follower: Follower, index: number): Lead | undefined {
  const { recorded, tree } = follower.running;
  const record = follower.turn(index);
  const chance = record?.turn.chance;
  follower.script = follower.stop = undefined;
  if (!recorded || !record || !chance) return undefined;
  const { turn, patienceMs } = record;
  const stop = recordedStop(turn);
  const timedOut = stop?.error.name === "TimeLimitError";
  const script = new Script(chance, { watch: tree.watch, patienceMs, whole: hasEnded(turn), timedOut });
  Object.assign(follower, { script, stop });
  // With no count of steps, faster code may come to wait for something that never settled in the record.
  const stall = { patienceMs: patienceMs - 1, giveUp: () => follower.isBehind(index) || follower.stop?.stopNow() };
  if (stop && stop.steps === undefined) tree.watch.add(stall);
  return {
    script,
    unreliable: isOfFirstRelease(recorded) && chance.clock.length + chance.settled.length === 0,
    isBehind: () => follower.isBehind(index),
    stop: () => follower.stop,
    end() {
      follower.stop = undefined;
      tree.watch.remove(stall);
      script.abandon();
    },
  };
}
