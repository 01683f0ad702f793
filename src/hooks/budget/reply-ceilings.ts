import type { QueryOutcome } from "../../core/hook.js";
import type { Message, Model, ModelReply } from "../../core/model.js";
import { formatCount } from "../../values/text.js";
import { BudgetExhaustedError } from "../errors.js";
import type { Ledger } from "./ledger.js";
import { type BudgetPermit, outputShare, reserveCall } from "./reservation.js";
import { DEFAULT_OUTPUT_TOKENS, type UsageBound, usageBoundOf } from "./usage-bound.js";

/** When only one invoke can call, it may reserve this fraction of what is left, up to `LONE_CEILING` tokens. */
const LONE_FRACTION = 0.75;
const LONE_CEILING = 32_768;
/** A ceiling is at least these multiples of one that cut a reply off, and of the longest reply so far. */
const GROWTH = 4;
const HEADROOM = 1.5;

interface BudgetedCall {
  readonly model: Model;
  readonly messages: readonly Message[];
  /** The ceiling that another hook has set. */
  readonly maxOutputTokens: number | undefined;
}

/** Chooses the reply length that a budget reserves for, and raises it after a reply was cut off at that length. */
export class ReplyCeilings {
  /** By model id, the highest ceiling at which a reply was cut off. */
  readonly #tooLow = new Map<string, number>();
  /** By model id, the longest reply so far. */
  readonly #longest = new Map<string, number>();
  readonly #warned = new Set<string>();
  #lastCut: { readonly id: string; readonly ceiling: number } | undefined;

  /**
   * The bound to reserve: the model's own limit, if the call's share of the money covers that. What is left is shared among the `callers`
   * and one more, because a call that breaks off is charged its whole reservation, and its retry needs money too.
   */
  boundFor(ledger: Ledger, { model, messages, maxOutputTokens = Infinity }: BudgetedCall, callers: number): UsageBound {
    if (model.maxOutputTokens !== undefined) return usageBoundOf(model, messages, maxOutputTokens);
    const needed = Math.max(DEFAULT_OUTPUT_TOKENS, GROWTH * (this.#tooLow.get(model.id) ?? 0));
    const alone = callers > 1 ? 0 : Math.min(LONE_CEILING, LONE_FRACTION * outputShare(ledger, model, 1));
    const share = Math.max(
      outputShare(ledger, model, callers + 1),
      alone,
      HEADROOM * (this.#longest.get(model.id) ?? 0),
    );
    const ceiling = Math.floor(Math.max(needed, model.outputLimit === undefined ? 0 : share));
    return usageBoundOf(model, messages, Math.min(maxOutputTokens, ceiling));
  }

  /** Reserves the call in the ledger, and watches whether its reply is cut off. Returns undefined if it has to wait. */
  reserve(ledger: Ledger, call: BudgetedCall, bound: UsageBound): BudgetPermit | Error | undefined {
    const permit = reserveCall(ledger, bound);
    if (permit instanceof Error) return this.#explain(permit);
    const ceiling = permit?.maxOutputTokens;
    if (!permit || ceiling === undefined) return permit;
    if (call.model.exceedsCeiling && ceiling < bound.outputTokens) this.#warn(call.model);
    const release = (outcome: QueryOutcome) => {
      if (outcome.reply) this.#observe(call, ceiling, outcome.reply);
      permit.release(outcome);
    };
    return { ...permit, release };
  }

  #observe({ model, maxOutputTokens }: BudgetedCall, ceiling: number, { finish, usage }: ModelReply): void {
    const { id } = model;
    const ours = ceiling !== maxOutputTokens && ceiling !== model.maxOutputTokens;
    // A reply can also end early because the context window is full.
    const cut = ours && finish === "length" && (usage?.outputTokens ?? ceiling) > ceiling / 2;
    this.#longest.set(id, Math.max(usage?.outputTokens || 0, this.#longest.get(id) ?? 0));
    if (cut) this.#tooLow.set(id, Math.max(ceiling, this.#tooLow.get(id) ?? 0));
    this.#lastCut = cut ? { id, ceiling: Math.max(ceiling, this.#lastCut?.ceiling ?? 0) } : undefined;
  }

  #warn({ id }: Model): void {
    if (this.#warned.has(id)) return;
    this.#warned.add(id);
    process.emitWarning(
      `The provider of ${id} takes no limit on all of a reply, and the budget cannot cover its longest. ` +
        "Its calls go one at a time, and the last may pass the budget.",
    );
  }

  /** Adds to a refusal that the money ran out in the middle of a reply, if it did. */
  #explain(error: Error): Error {
    if (!this.#lastCut || !(error instanceof BudgetExhaustedError)) return error;
    const { id, ceiling } = this.#lastCut;
    const cut = `A reply of ${id} was cut off at the budget's ceiling of ${formatCount(ceiling)} tokens, reasoning included.`;
    return new BudgetExhaustedError(`${cut} ${error.message}`);
  }
}
