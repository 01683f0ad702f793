import { UsageError } from "../../values/errors.js";
import { checkNumber, MAX_TIMER_MS } from "../../values/options.js";

export interface McpOptions {
  /** How long a server may take over each step of starting and listing its tools. Default: 60,000. */
  startTimeoutMs?: number;
  /** How long one call may take. Default: until the run is cancelled. */
  timeoutMs?: number;
  /** Cancels the start. */
  signal?: AbortSignal;
}

/** Checks the options, and gives the time limits with their defaults. */
export function timeoutsOf(owner: string, { startTimeoutMs = 60_000, timeoutMs = MAX_TIMER_MS, signal }: McpOptions) {
  const timeouts = { startTimeoutMs, timeoutMs };
  for (const [name, value] of Object.entries(timeouts)) {
    checkNumber(`${owner}'s ${name}`, value, { min: 1, max: MAX_TIMER_MS });
  }
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw new UsageError("signal must be an AbortSignal.");
  return timeouts;
}
