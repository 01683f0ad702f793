const DAY_MS = 86_400_000;

/** The date, as YYYY-MM-DD, this many days after 1 January 2026. */
export const dateOf = (day: number): string => new Date(Date.UTC(2026, 0, 1) + day * DAY_MS).toISOString().slice(0, 10);

/** The time, as HH:MM, this many minutes after midnight. */
export const timeOf = (minutes: number): string => new Date(minutes * 60_000).toISOString().slice(11, 16);
