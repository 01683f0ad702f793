import { afterEach, expect, test, vi } from "vitest";
import { onRepl } from "../../support/agent.js";

/** Each zone with a day on which its clocks go forward and one on which they go back. */
const CHANGES = [
  ["America/New_York", "2031-03-09", "2031-11-02"],
  ["Europe/Berlin", "2031-03-30", "2031-10-26"],
  ["Australia/Lord_Howe", "2031-10-05", "2031-04-06"],
  ["America/Sao_Paulo", "1966-11-01", "2018-02-18"],
];

const AROUND_THE_CHANGES = `return days.flatMap((text) => {
  const [year, month, day] = text.split("-").map(Number);
  return [-600, -30, 0, 90, 120, 135, 150, 180, 360, 720].flatMap((minutes) => {
    const made = new Date(year, month - 1, day, 0, minutes);
    const parsed = Date.parse(text + "T" + new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16));
    const moved = new Date(year, month - 1, day - 3, 0, minutes);
    return [+made, made.getHours(), made.getTimezoneOffset(), parsed, moved.setDate(moved.getDate() + 3)];
  });
}).concat(+new Date(275760, 8, 14), +new Date(1e12, 0), +new Date(-1e12, 0))`;

export function localTimes(make) {
  afterEach(() => vi.unstubAllEnvs());

  test.each(CHANGES)("local times around a clock change in %s are Node's", async (zone, ...days) => {
    vi.stubEnv("TZ", zone);
    const expected = new Function("days", AROUND_THE_CHANGES)(days);
    expect(new Date(2031, 0).getTimezoneOffset()).not.toBe(0);
    expect(await onRepl(make).resultOf(AROUND_THE_CHANGES, { days })).toEqual(expected);
  });
}
