/**
 * QuickJS asks for the offset of a wall-clock time as if that were an instant, which is wrong near a clock change. Its
 * binary is therefore patched to add this to a wall-clock time, which puts it far outside the range of dates.
 */
export const WALL_CLOCK_MARK_MS = 1000 * 2 ** 45;

const isWallClock = (time: number) => time > WALL_CLOCK_MARK_MS / 2;

/** The time without its mark, which makes it count as an instant. */
export const unmarked = (time: number): number => (isWallClock(time) ? time - WALL_CLOCK_MARK_MS : time);

/** In minutes, as `getTimezoneOffset` gives it. A skipped or repeated wall-clock time has the earlier offset. */
export function timeZoneOffset(time: number): number {
  const date = new Date(unmarked(time));
  if (!isWallClock(time) || Number.isNaN(date.getTime())) return date.getTimezoneOffset();
  // Without its "Z", the text is read as a local time.
  return (Date.parse(date.toISOString().slice(0, -1)) - date.getTime()) / 60_000;
}
