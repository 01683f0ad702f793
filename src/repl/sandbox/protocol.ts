// The frames between the host and an engine. The host sends a command. The engine makes requests, each of which gets
// a reply, and ends with an outcome. In place of a reply the host may send another command, which then runs nested.

export const FRAME = {
  command: "c",
  reply: "r",
  outcome: "o",
  /** A request of the guest runtime's, as JSON. */
  ask: "a",
  /** A task's id, a space and text. */
  print: "p",
  /** Asks whether the host has room for a large message. */
  admit: "m",
  now: "n",
  timeZoneOffset: "z",
} as const;

/** What the host wants of running code. */
export const ORDER = {
  proceed: 0,
  /** Start no further job. */
  pause: 1,
  /** Stop, keeping the variables. */
  interrupt: 2,
  /** Stop at any cost. */
  unwind: 3,
} as const;

/** After a stop for memory, a heap that is still fuller than this share of its limit is too full. */
export const FULL_SHARE = 0.75;

export interface EngineCommand {
  /** Which REPL, among those that share the thread or process. */
  readonly repl: number;
  /** The memory that it may hold. */
  readonly limitBytes: number;
  /** The state for `Math.random`, as two 32-bit words. */
  readonly seed?: readonly [low: number, high: number];
  /** Whether a hook or a test supplies the time, so that the host must be asked for it. */
  readonly asksForTime?: boolean;
  /** The host's `TZ` variable. */
  readonly timeZone?: string;
  /** Set in a replay under version 1 of the language, in which local times near a clock change were an hour out. */
  readonly usesLanguageV1?: boolean;
  /** For the guest runtime's `notify`. No interrupt may come until it has returned. */
  readonly notices?: string;
  readonly cell?: { readonly code: string; readonly file: string };
  /** Run queued jobs after the message. */
  readonly runsJobs?: boolean;
  /** In place of all else: discard what stopped code left queued, and with "memory", check that room is left. */
  readonly cleansUp?: "jobs" | "memory";
  /** With `cleansUp`: what the latest cell declared. An engine with no snapshot deletes these if it is too full. */
  readonly newVariables?: readonly string[];
}

export interface EngineOutcome {
  /** "aborted" is an interrupt, or a lack of memory if the host ordered none. */
  readonly status: "done" | "aborted" | "outOfMemory" | "tooDeep" | "failed";
  /** Why it failed. */
  readonly reason?: string;
  /** Whether the heap can no longer be trusted. */
  readonly broken?: boolean;
  /** Whether the snapshot has gone too. */
  readonly lost?: boolean;
  /** Whether it has deleted `newVariables`. */
  readonly dropsVariables?: boolean;
  readonly hasJobs: boolean;
  /** Whether a promise may have been rejected with no handler. */
  readonly sawRejection?: boolean;
  /** The REPL's memory, beyond what a new one has. */
  readonly heldBytes?: number;
}

/** A header, and a text that may be too long to be worth escaping. */
export type Headed<Header> = readonly [header: Header, text: string];

export const joinHeader = (header: unknown, text: string): string => `${JSON.stringify(header)}\n${text}`;

export function splitHeader<Header>(frame: string): Headed<Header> {
  const end = frame.indexOf("\n");
  return [JSON.parse(frame.slice(0, end)), frame.slice(end + 1)];
}

/** Precedes every request: the heap that it will cost the host, and whether the engine has jobs queued. */
export type RequestHeader = readonly [bytes: number, hasJobs: boolean];
