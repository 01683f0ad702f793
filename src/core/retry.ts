import {
  ConnectionError,
  FatalError,
  ModelError,
  RateLimitError,
  RequestTimeoutError,
  ServerError,
  UsageError,
} from "../values/errors.js";
import { isPlainObject } from "../values/kinds.js";
import { checkKeys, checkNumber, MAX_TIMER_MS } from "../values/options.js";

interface RetryPolicy {
  /** Attempts after the first. */
  retries?: number;
  /** The first wait. Each later one is twice as long, less up to half at random. Default: 500. */
  waitMs?: number;
  /** The longest wait, unless the provider asks for more. Default: 30,000. */
  maxWaitMs?: number;
  /** If the provider asks for a longer wait than this, the call fails at once. Default: 120,000. */
  maxRetryAfterMs?: number;
}

/** The top-level policy covers the errors that can clear; `byError` covers any error, by its name. */
export interface RetryOptions extends RetryPolicy {
  byError?: Readonly<Record<string, RetryPolicy>>;
}

const POLICY = ["retries", "waitMs", "maxWaitMs", "maxRetryAfterMs"];
const DEFAULT_RETRIES = [
  [RateLimitError, 8],
  [ServerError, 5],
  [RequestTimeoutError, 1],
  [ConnectionError, 3],
] as const;

export function checkRetry(options: RetryOptions): void {
  checkPolicy("retry", options, [...POLICY, "byError"]);
  const { byError = {} } = options;
  if (!isPlainObject(byError)) throw new UsageError("retry.byError must look like { ServerError: { retries: 2 } }.");
  for (const [name, policy] of Object.entries(byError)) checkPolicy(`retry.byError.${name}`, policy, POLICY);
}

function checkPolicy(owner: string, policy: RetryPolicy, keys: string[]): void {
  checkKeys(owner, policy, keys);
  checkNumber(`${owner}.retries`, policy.retries, { integer: true });
  checkNumber(`${owner}.waitMs`, policy.waitMs);
  checkNumber(`${owner}.maxWaitMs`, policy.maxWaitMs);
  checkNumber(`${owner}.maxRetryAfterMs`, policy.maxRetryAfterMs);
}

/** For one model call: a function from each failure to the wait before the next attempt, or to undefined. */
export function retrySchedule(options: RetryOptions = {}): (error: Error) => number | undefined {
  const failures = new Map<string, number>();
  return (error) => {
    if (error instanceof FatalError) return undefined;
    const own = options.byError?.[error.name];
    const defaultRetries = DEFAULT_RETRIES.find(([type]) => error instanceof type)?.[1];
    const retries = own?.retries ?? (defaultRetries === undefined ? 0 : (options.retries ?? defaultRetries));
    const earlier = failures.get(error.name) ?? 0;
    if (earlier >= retries) return undefined;
    failures.set(error.name, earlier + 1);
    const first = own?.waitMs ?? options.waitMs ?? 500;
    const backoff = Math.min(first * 2 ** Math.min(earlier, 30), own?.maxWaitMs ?? options.maxWaitMs ?? 30_000);
    const asked = error instanceof ModelError ? error.retryAfterMs : undefined;
    if (asked !== undefined && asked > (own?.maxRetryAfterMs ?? options.maxRetryAfterMs ?? 120_000)) return undefined;
    const jittered = backoff * (1 - Math.random() / 2);
    // Jitter goes on top of the provider's wait, so that parallel calls do not all come back at once.
    const wait = asked === undefined ? jittered : Math.max(jittered, asked * (1 + Math.random() / 10));
    return Math.ceil(Math.min(wait, MAX_TIMER_MS));
  };
}
