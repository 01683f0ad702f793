// Walks over data are generators, so that one over a large table can let the event loop run.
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
