// A walk over data is a generator that yields now and then. `inSlices` lets the event loop run at those points, as a
// large table needs, and `atOnce` runs the walk to its end synchronously.
import { yieldIfBusy } from "../../core/yield-if-busy.js";

export type DataWalk<Result> = Generator<void, Result>;

export const MAX_DEPTH = 64;
export const MAX_VALUES = 1_000_000;
/** A walk yields after this many values. */
export const SLICE_VALUES = 4_096;

export function atOnce<Result>(walk: DataWalk<Result>): Result {
  for (;;) {
    const { done, value } = walk.next();
    if (done) return value;
  }
}

export async function inSlices<Result>(walk: DataWalk<Result>): Promise<Result> {
  for (;;) {
    const { done, value } = walk.next();
    if (done) return value;
    await yieldIfBusy();
  }
}
