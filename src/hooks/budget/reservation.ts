import type { Permit } from "../../core/hook.js";
import type { Model } from "../../core/model.js";
import { UsageError } from "../../values/errors.js";
import { formatCount } from "../../values/text.js";
import { BudgetExhaustedError } from "../errors.js";
import { dollars, plural } from "../format.js";
import { chargeCall, isAmount, worstCase } from "./charges.js";
import { type Ledger, NO_SPENDING, type Spending, spendingOf } from "./ledger.js";
import { assumedUsage, type UsageBound, withShortestReply } from "./usage-bound.js";

export interface BudgetPermit extends Permit {
  /** The bound whose worst case is reserved. */
  readonly granted: UsageBound;
}

/**
 * Reserves the worst case of a call, lowering the ceiling on its reply to what the budget can pay for. So what is spent
 * plus what is reserved never passes a limit. Gives undefined if the call should wait for those in flight.
 */
export function reserveCall(ledger: Ledger, bound: UsageBound): BudgetPermit | Error | undefined {
  const { limits } = ledger;
  const { model } = bound;
  if (limits.usd < Infinity && !(isAmount(model.price?.input) && isAmount(model.price?.output))) {
    const fix = "check its name, give it a price, or limit calls or tokens instead";
    return new UsageError(`The price of ${model.id} is unknown, so a budget in dollars cannot hold; ${fix}.`);
  }
  if (ledger.mustWait(worstCase(limits, bound))) return undefined;
  const shortest = withShortestReply(bound);
  const refusal = refusalOf(ledger, worstCase(limits, shortest));
  if (refusal) return refusal;
  const granted = { ...bound, outputTokens: Math.max(shortest.outputTokens, affordableOutput(ledger, bound)) };
  const closeReservation = ledger.reserve(worstCase(limits, granted));
  return {
    granted,
    maxOutputTokens: limits.usd < Infinity || limits.tokens < Infinity ? granted.outputTokens : undefined,
    release(outcome) {
      closeReservation();
      chargeCall(ledger, assumedUsage(granted), outcome);
    },
  };
}

/** Whether `count` such calls could be made after those in flight, if every reply is short. */
export function hasRoomFor(ledger: Ledger, count: number, bound: UsageBound): boolean {
  const each = worstCase(ledger.limits, withShortestReply(bound));
  const needed = spendingOf((unit) => count * each[unit]);
  return !ledger.exceededBy(needed, { ...NO_SPENDING, calls: ledger.inFlight });
}

/** The output tokens for each call, if what is not reserved is shared among those of `calls` not yet in flight. */
export const outputShare = (ledger: Ledger, model: Model, calls: number): number =>
  outputLeftAfter(ledger, model, ledger.reserved) / Math.max(1, calls - ledger.inFlight);

/** The error for a call that needs at least `needed`, if the budget cannot pay that. */
function refusalOf(ledger: Ledger, needed: Spending): BudgetExhaustedError | undefined {
  const { limits, spent, unmetered } = ledger;
  const unit = ledger.exceededBy(needed);
  if (!unit) return undefined;
  const show = unit === "usd" ? dollars : formatCount;
  const budget = unit === "usd" ? dollars(limits.usd) : plural(limits[unit], unit.slice(0, -1));
  if (unit === "calls") return new BudgetExhaustedError(`The budget of ${budget} is spent; raise it to go on.`);
  const guessed = unmetered > 0 ? ` (${plural(unmetered, "call")} of unknown usage counted in full)` : "";
  return new BudgetExhaustedError(
    `The budget of ${budget} cannot cover the next model call, which may take ${show(needed[unit])}, ` +
      `with ${show(spent[unit])} spent${guessed}; raise it to go on.`,
  );
}

function affordableOutput(ledger: Ledger, bound: UsageBound): number {
  const costWith = (outputTokens: number) => worstCase(ledger.limits, { ...bound, outputTokens });
  if (!ledger.exceededBy(costWith(bound.outputTokens), ledger.reserved)) return bound.outputTokens;
  const outputTokens = Math.floor(Math.min(bound.outputTokens, outputLeftAfter(ledger, bound.model, costWith(0))));
  // The division may have rounded up.
  return ledger.exceededBy(costWith(outputTokens)) ? outputTokens - 1 : outputTokens;
}

function outputLeftAfter({ limits, spent }: Ledger, model: Model, taken: Spending): number {
  const token = worstCase(limits, { model, inputTokens: 0, outputTokens: 1 });
  const room = (unit: "usd" | "tokens") =>
    token[unit] > 0 ? (limits[unit] - spent[unit] - taken[unit]) / token[unit] : Infinity;
  return Math.min(room("usd"), room("tokens"));
}
