import type { QueryOutcome } from "../../core/hook.js";
import { chargeOf } from "../../core/model.js";
import { AuthenticationError, ModelError, UsageError } from "../../values/errors.js";
import { type Ledger, NO_SPENDING, type Spending, spendingOf, UNITS } from "./ledger.js";
import type { UsageBound } from "./usage-bound.js";

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$|CERT|_SIGNATURE$/;
/** With these statuses a gateway says that it lost or gave up on the provider, which may have gone on and charged. */
const GATEWAY_TIMEOUTS = [408, 502, 504, 520, 524];

export const isAmount = (value: unknown): value is number => Number.isFinite(value) && Number(value) >= 0;

/** The most that a call can spend. It is 0 in a unit that has no limit, so that no guess is ever booked there. */
export function worstCase(limits: Spending, { model, inputTokens, outputTokens }: UsageBound): Spending {
  const price = limits.usd < Infinity ? model.price : undefined;
  const inputRate = price ? Math.max(price.input, price.cacheRead ?? 0, price.cacheWrite ?? 0) : 0;
  const usd = (inputTokens * inputRate + outputTokens * (price?.output ?? 0)) / 1e6;
  return { usd, calls: 1, tokens: limits.tokens < Infinity ? inputTokens + outputTokens : 0 };
}

/** What a finished call spent. In a unit where that is unknown, it is `assumed`, and the call is `unmetered`. */
export function spendingOfCall(assumed: Spending, { sent, reply, error }: QueryOutcome) {
  if (!sent || wasNeverSent(error)) return { amount: NO_SPENDING, unmetered: false };
  const { usage, costUsd } = reply ?? chargeOf(error) ?? {};
  const tokens = usage && usage.inputTokens + usage.outputTokens;
  const known = wasRefused(error) ? { ...NO_SPENDING, calls: 1 } : { usd: costUsd, calls: 1, tokens };
  return {
    amount: spendingOf((unit) => (isAmount(known[unit]) ? known[unit] : assumed[unit])),
    unmetered: UNITS.some((unit) => !isAmount(known[unit]) && assumed[unit] > 0),
  };
}

export function chargeCall(ledger: Ledger, assumed: UsageBound, outcome: QueryOutcome): void {
  const { amount, unmetered } = spendingOfCall(worstCase(ledger.limits, assumed), outcome);
  ledger.charge(amount);
  if (unmetered) ledger.unmetered++;
}

/** Whether an attempt that failed with this error is known to have cost no money. */
export const wasFree = (error: Error | undefined): boolean => wasNeverSent(error) || wasRefused(error);

/** The same, by what a journal keeps of an error that reported no charge. */
export const wasRecordedAsFree = ({ name, status, code = "" }: { name: string; status?: number; code?: string }) =>
  status === undefined
    ? name === "UsageError" || name === "AuthenticationError" || NEVER_CONNECTED.test(code)
    : !GATEWAY_TIMEOUTS.includes(status);

const wasRefused = (error: Error | undefined): boolean =>
  error instanceof ModelError &&
  error.status !== undefined &&
  !chargeOf(error) &&
  !GATEWAY_TIMEOUTS.includes(error.status);

/** Whether the attempt failed before a request could reach anyone: no key, bad settings or no server. */
function wasNeverSent(error: Error | undefined): boolean {
  if (error instanceof UsageError || (error instanceof AuthenticationError && error.status === undefined)) return true;
  let cause: unknown = error;
  for (let depth = 0; cause instanceof Error && depth < 8; depth++, cause = cause.cause) {
    if ("code" in cause && NEVER_CONNECTED.test(`${cause.code}`)) return true;
  }
  return false;
}
