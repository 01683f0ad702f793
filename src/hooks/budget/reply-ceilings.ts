import type { Message, Model, ModelReply } from "../../core/model.js";
import { formatCount } from "../../values/text.js";
import { BudgetExhaustedError } from "../errors.js";
import type { CallOutcome, Permit } from "./gate.js";
import type { Ledger } from "./ledger.js";
import { DEFAULT_OUTPUT_TOKENS, type UsageBound, usageBoundOf } from "./usage-bound.js";

/** A call that runs alone may take this much of the money, if half would not give it ample room to reason. */
const LONE_FRACTION = 0.75;
const LONE_CEILING = 32_768;
/** A ceiling is at least these multiples of one that cut a reply off, and of the longest reply so far. */
const GROWTH = 4;
const HEADROOM = 1.5;

interface Call {
  readonly model: Model;
  readonly messages: readonly Message[];
  /** The ceiling that another hook has set. */
  readonly maxOutputTokens: number | undefined;
}

/** Decides how long a reply a budget reserves for, and learns from the replies that this cut off. */
export class ReplyCeilings {
  /** By model id, the highest ceiling at which a reply was cut off. */
  readonly #tooLow = new Map<string, number>();
  /** By model id, the longest reply so far. */
  readonly #longest = new Map<string, number>();
  readonly #warned = new Set<string>();
  #lastCut: { readonly id: string; readonly ceiling: number } | undefined;

  /**
   * The model's own limit, where the call's share of the money covers that. What is left is shared among the `callers`
   * and one more, because a call that breaks off is charged its whole reservation, and its retry needs money too.
   */
  demand(ledger: Ledger, { model, messages, maxOutputTokens = Infinity }: Call, callers: number): UsageBound {
    if (model.maxOutputTokens !== undefined) return usageBoundOf(model, messages, maxOutputTokens);
    const needed = Math.max(DEFAULT_OUTPUT_TOKENS, GROWTH * (this.#tooLow.get(model.id) ?? 0));
    const alone = callers > 1 ? 0 : Math.min(LONE_CEILING, LONE_FRACTION * ledger.outputShare(model, 1));
    const share = Math.max(
      ledger.outputShare(model, callers + 1),
      alone,
      HEADROOM * (this.#longest.get(model.id) ?? 0),
    );
    const ceiling = Math.floor(Math.max(needed, model.outputLimit === undefined ? 0 : share));
    return usageBoundOf(model, messages, Math.min(maxOutputTokens, ceiling));
  }

  /** Asks the ledger for a pass. Gives undefined if the call has to wait. */
  reserve(ledger: Ledger, call: Call, demand: UsageBound): Permit | Error | undefined {
    const pass = ledger.reserve(demand);
    if (pass instanceof Error) return this.#explain(pass);
    const ceiling = pass?.maxOutputTokens;
    if (!pass || ceiling === undefined) return pass;
    if (call.model.exceedsCeiling && ceiling < demand.outputTokens) this.#warn(call.model);
    const release = (settlement: CallOutcome) => {
      if (settlement.reply) this.#observe(call, ceiling, settlement.reply);
      pass.release(settlement);
    };
    return { ...pass, release };
  }

  #observe({ model, maxOutputTokens }: Call, ceiling: number, { finish, usage }: ModelReply): void {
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
