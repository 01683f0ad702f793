// How often an agent may try to learn. Each attempt makes the wait for the next one four times as long.
import type { ProgramsRecord } from "./format.js";

type Backoff = ProgramsRecord["backoff"];

const MAX_LEVEL = 7;
/** So many served calls have paid for one attempt. */
const SERVED_PER_LEVEL = 20;

export const NO_BACKOFF: Backoff = { level: 0, waited: 0 };

export const mayLearn = ({ level, waited }: Backoff): boolean => waited >= Math.floor(4 ** (level - 1));

export const afterAttempt = ({ level }: Backoff): Backoff => ({ level: Math.min(level + 1, MAX_LEVEL), waited: 0 });

/** An attempt that gave no program counts twice. */
export const afterFailure = (backoff: Backoff, reason: string): Backoff => ({
  ...afterAttempt(backoff),
  waited: backoff.waited,
  reason,
});

export function afterServing(backoff: Backoff, servedBefore: number, servedNow: number): Backoff {
  const paidFor = Math.floor(servedNow / SERVED_PER_LEVEL) - Math.floor(servedBefore / SERVED_PER_LEVEL);
  return { ...backoff, level: Math.max(0, backoff.level - paidFor) };
}
