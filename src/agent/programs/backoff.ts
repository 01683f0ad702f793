// How often an agent may try to learn. Each level makes the wait for the next attempt four times as long.
import type { ProgramsRecord } from "./format.js";

type Backoff = ProgramsRecord["backoff"];

const MAX_LEVEL = 7;
/** The level falls by one for every this many served calls. */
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

/**
 * What each ending adds to the level, beyond the 1 of every attempt. An attempt that asked no model, as when the budget
 * is spent, takes that 1 back.
 */
const LEVELS = { declined: 1, unusable: 1, failed: 0, unasked: -1 };

export const afterNoProgram = (backoff: Backoff, ending: keyof typeof LEVELS, reason: string): Backoff => ({
  ...shifted(backoff, LEVELS[ending]),
  reason,
});

export const afterServing = (backoff: Backoff, servedBefore: number, servedNow: number): Backoff =>
  shifted(backoff, Math.floor(servedBefore / SERVED_PER_LEVEL) - Math.floor(servedNow / SERVED_PER_LEVEL));
