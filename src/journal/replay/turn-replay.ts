import type { TurnReplay } from "../hook/nondeterminism.js";
import { hasEnded } from "../tree.js";
import { isOfFirstRelease } from "../upgrade/first-release.js";
import type { ReplayCursor } from "./cursor.js";
import { recordedStop } from "./limit-stop.js";
import { NondeterminismReplayer } from "./nondeterminism-replayer.js";

/** Prepares the cursor for a turn's code. Returns undefined if that code never ran in the record. */
export function startTurnReplay(cursor: ReplayCursor, index: number): TurnReplay | undefined {
  const { recorded, tree } = cursor.running;
  const record = cursor.turn(index);
  const chance = record?.turn.chance;
  cursor.nondeterminism = cursor.stop = undefined;
  if (!recorded || !record || !chance) return undefined;
  const { turn, stallTimeoutMs } = record;
  const stop = recordedStop(turn);
  const timedOut = stop?.error.name === "TimeLimitError";
  const nondeterminism = new NondeterminismReplayer(chance, {
    stallDetector: tree.stallDetector,
    stallTimeoutMs,
    fullyRecorded: hasEnded(turn),
    timedOut,
  });
  cursor.nondeterminism = nondeterminism;
  cursor.stop = stop;
  // Without a step count, faster code may overshoot the recorded stop and await something that never settled. The
  // timeout is 1 ms shorter than the others, so that it fires first.
  const stall = { stallTimeoutMs: stallTimeoutMs - 1, onStall: () => cursor.isBehind(index) || cursor.stop?.stopNow() };
  if (stop && stop.steps === undefined) tree.stallDetector.add(stall);
  return {
    replayer: nondeterminism,
    unreliable: isOfFirstRelease(recorded) && chance.clock.length + chance.settled.length === 0,
    isBehind: () => cursor.isBehind(index),
    stop: () => cursor.stop,
    end() {
      cursor.stop = undefined;
      tree.stallDetector.remove(stall);
      nondeterminism.stopReplaying();
    },
  };
}
