// How often an agent may try to learn. Each level makes the wait for the next attempt four times as long.
import type { ProgramsRecord } from "./format.js";

type Backoff = ProgramsRecord["backoff"];

const MAX_LEVEL = 7;
/** So many served calls have paid for one attempt. */
const SERVED_PER_LEVEL = 20;

export const NO_BACKOFF: Backoff = { level: 0, waited: 0 };

const shifted = (backoff: Backoff, levels: number): Backoff => ({
  ...backoff,
  level: Math.max(0, Math.min(backoff.level + levels, MAX_LEVEL)),
});

export const mayLearn = ({ level, waited }: Backoff): boolean => waited >= Math.floor(4 ** (level - 1));

export const afterCalls = (backoff: Backoff, calls: number): Backoff => ({
  ...backoff,
  waited: backoff.waited + calls,
});

export const afterAttempt = ({ level }: Backoff): Backoff => shifted({ level, waited: 0 }, 1);

/** What the ending of an attempt adds to its level. One that asked no model, as for lack of budget, does not count. */
const LEVELS = { declined: 1, unusable: 1, failed: 0, unasked: -1 };

export const afterNoProgram = (backoff: Backoff, ending: keyof typeof LEVELS, reason: string): Backoff => ({
  ...shifted(backoff, LEVELS[ending]),
  reason,
});

export const afterServing = (backoff: Backoff, servedBefore: number, servedNow: number): Backoff =>
  shifted(backoff, Math.floor(servedBefore / SERVED_PER_LEVEL) - Math.floor(servedNow / SERVED_PER_LEVEL));
