import { chargeOf, type Model } from "../../core/model.js";
import { AuthenticationError, ModelError, UsageError } from "../../values/errors.js";
import { formatCount } from "../../values/text.js";
import { BudgetExhaustedError } from "../errors.js";
import { dollars, plural } from "../format.js";
import type { CallOutcome, Permit } from "./gate.js";
import { assumedUsage, MIN_OUTPUT_TOKENS, type UsageBound } from "./usage-bound.js";

export interface Spending {
  /** US dollars. */
  readonly usd: number;
  /** Requests to a model, failed ones included. */
  readonly calls: number;
  /** Input and output together. */
  readonly tokens: number;
}

export const UNITS = ["usd", "calls", "tokens"] as const;
const NOTHING: Spending = Object.freeze({ usd: 0, calls: 0, tokens: 0 });

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$|CERT|_SIGNATURE$/;
/** With these a gateway says that it lost or gave up on the provider, who may have gone on and charged. */
const GAVE_UP = [408, 502, 504, 520, 524];

const each = (amount: (unit: keyof Spending) => number): Spending =>
  Object.freeze({ usd: amount("usd"), calls: amount("calls"), tokens: amount("tokens") });

/** The accounts of one pool. What is spent plus what is reserved never passes a limit. */
export class Ledger {
  #reserved = NOTHING;
  #unmetered = 0;

  /** A unit with no limit has `Infinity`. */
  constructor(
    readonly limits: Spending,
    public spent: Spending,
  ) {}

  /** Gives undefined if the call should wait, because a call in flight may leave more than it reserved. */
  reserve(demand: UsageBound): Permit | Error | undefined {
    const { model } = demand;
    if (this.limits.usd < Infinity && !(isAmount(model.price?.input) && isAmount(model.price?.output))) {
      const fix = "check its name, give it a price, or limit calls or tokens instead";
      return new UsageError(`The price of ${model.id} is unknown, so a budget in dollars cannot hold; ${fix}.`);
    }
    if (this.#shortOf(demand, this.#reserved) && this.#reserved.calls > 0) return undefined;
    const refusal = this.#refusal(demand);
    if (refusal) return refusal;

    const outputTokens = Math.max(leastOf(demand).outputTokens, this.#affordableOutput(demand));
    const reservation = this.#worstCase({ ...demand, outputTokens });
    this.#reserved = each((unit) => this.#reserved[unit] + reservation[unit]);
    const assumed = this.#worstCase(assumedUsage({ ...demand, outputTokens }));
    const countsOutput = this.limits.usd < Infinity || this.limits.tokens < Infinity;
    return {
      maxOutputTokens: countsOutput ? outputTokens : undefined,
      release: (settlement) => {
        const last = this.#reserved.calls === 1;
        this.#reserved = last ? NOTHING : each((unit) => this.#reserved[unit] - reservation[unit]);
        this.#charge(assumed, settlement);
      },
    };
  }

  /** Whether this many such calls could be made after those in flight, if every reply is short. */
  hasRoomFor(count: number, demand: UsageBound): boolean {
    const needed = this.#worstCase(leastOf(demand));
    const inFlight = { ...NOTHING, calls: this.#reserved.calls };
    return UNITS.every((unit) => this.spent[unit] + inFlight[unit] + count * needed[unit] <= this.limits[unit]);
  }

  /** Whether no more than one of these amounts is left. */
  isDownTo(amounts: Partial<Spending>): boolean {
    const { limits, spent } = this;
    return UNITS.some(
      (unit) => limits[unit] < Infinity && limits[unit] * (1 - 1e-12) - spent[unit] <= (amounts[unit] ?? -Infinity),
    );
  }

  /** The tokens of output that each gets if what is not reserved is shared among the calls not yet in flight. */
  outputShare(model: Model, calls: number): number {
    const free = this.#outputLeftAfter(model, this.#reserved);
    return free / Math.max(1, calls - this.#reserved.calls);
  }

  /** Books a call that was made without this ledger. */
  carry(demand: UsageBound, settlement: CallOutcome): void {
    this.#charge(this.#worstCase(demand), settlement);
  }

  /** Why even the shortest useful reply cannot be paid for, if it cannot. */
  #refusal(demand: UsageBound): BudgetExhaustedError | undefined {
    const unit = this.#shortOf(leastOf(demand), NOTHING);
    if (!unit) return undefined;
    const show = (amount: number) => (unit === "usd" ? dollars(amount) : formatCount(amount));
    const budget = unit === "usd" ? dollars(this.limits.usd) : plural(this.limits[unit], unit.slice(0, -1));
    if (unit === "calls") return new BudgetExhaustedError(`The budget of ${budget} is spent; raise it to go on.`);
    const guessed = this.#unmetered > 0 ? ` (${plural(this.#unmetered, "call")} of unknown usage counted in full)` : "";
    const needed = show(this.#worstCase(leastOf(demand))[unit]);
    return new BudgetExhaustedError(
      `The budget of ${budget} cannot cover the next model call, which may take ${needed}, ` +
        `with ${show(this.spent[unit])} spent${guessed}; raise it to go on.`,
    );
  }

  #shortOf(demand: UsageBound, reserved: Spending): keyof Spending | undefined {
    const needed = this.#worstCase(demand);
    return UNITS.find((unit) => this.spent[unit] + reserved[unit] + needed[unit] > this.limits[unit]);
  }

  /** Nothing is reserved of a unit that has no limit, so no guess is ever booked in it. */
  #worstCase({ model, inputTokens, outputTokens }: UsageBound): Spending {
    const price = this.limits.usd < Infinity ? model.price : undefined;
    const inputRate = price ? Math.max(price.input, price.cacheRead ?? 0, price.cacheWrite ?? 0) : 0;
    const usd = (inputTokens * inputRate + outputTokens * (price?.output ?? 0)) / 1e6;
    return { usd, calls: 1, tokens: this.limits.tokens < Infinity ? inputTokens + outputTokens : 0 };
  }

  #affordableOutput(demand: UsageBound): number {
    if (!this.#shortOf(demand, this.#reserved)) return demand.outputTokens;
    const input = this.#worstCase({ ...demand, outputTokens: 0 });
    const outputTokens = Math.floor(Math.min(demand.outputTokens, this.#outputLeftAfter(demand.model, input)));
    // The division may have rounded up.
    return this.#shortOf({ ...demand, outputTokens }, NOTHING) ? outputTokens - 1 : outputTokens;
  }

  #outputLeftAfter(model: Model, taken: Spending): number {
    const token = this.#worstCase({ model, inputTokens: 0, outputTokens: 1 });
    const room = (unit: "usd" | "tokens") =>
      token[unit] > 0 ? (this.limits[unit] - this.spent[unit] - taken[unit]) / token[unit] : Infinity;
    return Math.min(room("usd"), room("tokens"));
  }

  #charge(assumed: Spending, { sent, reply, error }: CallOutcome): void {
    if (!sent || neverLeft(error)) return;
    const { usage, costUsd } = reply ?? chargeOf(error) ?? {};
    const tokens = usage && usage.inputTokens + usage.outputTokens;
    const known = wasRefused(error) ? { ...NOTHING, calls: 1 } : { usd: costUsd, calls: 1, tokens };
    if (UNITS.some((unit) => !isAmount(known[unit]) && assumed[unit] > 0)) this.#unmetered++;
    this.spent = each((unit) => this.spent[unit] + (isAmount(known[unit]) ? known[unit] : assumed[unit]));
  }
}

const isAmount = (value: unknown): value is number => Number.isFinite(value) && Number(value) >= 0;

const leastOf = (demand: UsageBound): UsageBound => ({
  ...demand,
  outputTokens: Math.min(demand.outputTokens, MIN_OUTPUT_TOKENS),
});

const wasRefused = (error: Error | undefined): boolean =>
  error instanceof ModelError && error.status !== undefined && !chargeOf(error) && !GAVE_UP.includes(error.status);

/** Whether an attempt that failed in this way is known to have cost no money. */
export const wasFree = (error: Error | undefined): boolean => neverLeft(error) || wasRefused(error);

/** Whether the attempt failed before a request could reach anyone: no key, bad settings or no server. */
function neverLeft(error: Error | undefined): boolean {
  if (error instanceof UsageError || (error instanceof AuthenticationError && error.status === undefined)) return true;
  let cause: unknown = error;
  for (let depth = 0; cause instanceof Error && depth < 8; depth++, cause = cause.cause) {
    if ("code" in cause && NEVER_CONNECTED.test(`${cause.code}`)) return true;
  }
  return false;
}
