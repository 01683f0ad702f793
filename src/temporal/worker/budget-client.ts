import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Hook, HookEvent, QueryOutcome } from "../../core/hook.js";
import { outcomeForBilling } from "../../core/permits.js";
import { spendingOfCall, worstCase } from "../../hooks/budget/charges.js";
import { Ledger, NO_SPENDING, type Spending, UNITS } from "../../hooks/budget/ledger.js";
import { ReplyCeilings } from "../../hooks/budget/reply-ceilings.js";
import { hasRoomFor } from "../../hooks/budget/reservation.js";
import { assumedUsage, type UsageBound, usageBoundOf, withShortestReply } from "../../hooks/budget/usage-bound.js";
import { FatalError } from "../../values/errors.js";
import { hasErrorName, isRunning, reasonOf, retryTransient, type SdkClient } from "../connection.js";
import { type BudgetExchange, budgetIdOf, type ClaimAnswers, type JobConfig } from "../messages.js";

const MAX_CLAIMS = 200;
/** Other workers' calls are not visible here, so each call leaves room for a batch of the default concurrency. */
const MIN_CALLERS = 20;
const POLL_MS = { min: 50, max: 1_000 };

interface BudgetClaim {
  readonly most: Spending;
  readonly least: Spending | undefined;
  answer(spent: Spending | Error): void;
}

interface BudgetListeners {
  /** Receives a promise for each call, which resolves once the call's usage has been reported to the budget. */
  onCharge(charged: Promise<void>): void;
  /** Called if the budget cannot cover the first call of any item of a batch, however small its inputs. */
  onExhausted(): void;
}

/**
 * One worker's client of a job's budget workflow, following the rules of `budgetPool`. Claims and charges that arise
 * during one exchange are batched into the next, so more model calls do not mean more updates.
 */
export class BudgetClient {
  readonly #limits: Spending;
  readonly #claims = new Map<string, BudgetClaim>();
  readonly #inFlight = new Set<string>();
  readonly #charges = new Map<string, Spending>();
  readonly #ceilings = new ReplyCeilings();
  /** The job's spending as of the latest grant. */
  #spent = NO_SPENDING;
  #exchanging = false;
  #wakeUp = new AbortController();
  /** Callbacks to run once the buffered charges have been reported. */
  #onCharged: (() => void)[] = [];

  constructor(
    private readonly client: SdkClient,
    private readonly job: JobConfig,
  ) {
    this.#limits = new Ledger(job.budget ?? {}).limits;
  }

  hook({ onCharge, onExhausted }: BudgetListeners): Hook {
    return {
      name: "budget",
      // So that a reply which the journal or another hook supplies costs nothing.
      phase: "review",
      querySend: async ({ supplied, model, messages, maxOutputTokens, settled, signal, depth, side }) => {
        if (supplied) return;
        const id = randomUUID();
        const call = { model, messages, maxOutputTokens };
        const callers = Math.max(this.#claims.size + this.#inFlight.size + 1, MIN_CALLERS);
        let bound = this.#ceilings.boundFor(new Ledger(this.#limits, this.#spent), call, callers);
        const used = (end: QueryOutcome) => this.#spendingFor(assumedUsage(bound), outcomeForBilling(end, signal));
        onCharge(settled.then((end) => this.#charge(id, used(end))));
        const isRootCall = depth === 1 && !side;
        // Only a root call is refused early. Refusing a deeper one cancels its siblings, whose calls are paid for.
        const least = isRootCall ? this.#spendingFor(withShortestReply(bound), { sent: true }) : undefined;
        const spent = await this.#claim(id, { most: this.#spendingFor(bound, { sent: true }), least });
        if (spent instanceof Error) return { abort: spent };
        this.#spent = spent;
        const permit = this.#ceilings.reserve(new Ledger(this.#limits, spent), call, bound);
        if (permit instanceof Error) {
          // Only an item's root calls are sure to use the model and the system prompt that all items share.
          if (isRootCall && !this.#coversSystemPrompt(spent, call)) onExhausted();
          return { abort: permit };
        }
        settled.then(permit?.release);
        bound = { ...bound, outputTokens: permit?.maxOutputTokens ?? bound.outputTokens };
        return { maxOutputTokens: permit?.maxOutputTokens };
      },
    };
  }

  #coversSystemPrompt(spent: Spending, { model, messages }: Pick<HookEvent<"querySend">, "model" | "messages">) {
    const system = messages.filter(({ role }) => role === "system");
    return hasRoomFor(new Ledger(this.#limits, spent), 1, usageBoundOf(model, system));
  }

  #spendingFor(bound: UsageBound, outcome: QueryOutcome): Spending {
    const { amount } = spendingOfCall(worstCase(this.#limits, bound), outcome);
    // A price that is not finite reserves nothing. The ledger refuses the call once the claim is granted.
    return UNITS.every((unit) => Number.isFinite(amount[unit])) ? amount : NO_SPENDING;
  }

  #claim(id: string, amounts: Omit<BudgetClaim, "answer">): Promise<Spending | Error> {
    return new Promise((answer) => {
      this.#claims.set(id, { ...amounts, answer });
      this.#scheduleExchange();
    });
  }

  #charge(id: string, used: Spending): Promise<void> {
    this.#claims.delete(id);
    this.#inFlight.delete(id);
    this.#charges.set(id, used);
    this.#scheduleExchange();
    return new Promise((resolve) => this.#onCharged.push(resolve));
  }

  #scheduleExchange(): void {
    this.#wakeUp.abort();
    if (this.#exchanging) return;
    this.#exchanging = true;
    setImmediate(() => void this.#exchangeUntilIdle());
  }

  async #exchangeUntilIdle(): Promise<void> {
    const busy = () => this.#claims.size + this.#inFlight.size + this.#charges.size > 0;
    for (let waitMs = POLL_MS.min; busy(); ) {
      this.#wakeUp = new AbortController();
      const granted = await this.#exchange();
      waitMs = granted ? POLL_MS.min : Math.min(2 * waitMs, POLL_MS.max);
      // With no claim waiting, exchanges are needed only to renew the leases of the calls in flight.
      const pauseMs = this.#claims.size > 0 ? waitMs : this.job.failoverMs / 3;
      if (busy()) await sleep(pauseMs, undefined, { signal: this.#wakeUp.signal }).catch(() => {});
    }
    this.#exchanging = false;
  }

  async #exchange(): Promise<boolean> {
    const claims = [...this.#claims].slice(0, MAX_CLAIMS).map(([id, { most, least }]) => [id, most, least] as const);
    const exchange: BudgetExchange = { claims, inFlight: [...this.#inFlight], charges: [...this.#charges] };
    const waiting = this.#onCharged;
    this.#onCharged = [];
    this.#charges.clear();
    const answers = await this.#send(exchange).catch((cause: unknown) => {
      const error = new FatalError(`The job's budget cannot be reached: ${reasonOf(cause)}.`, { cause });
      return claims.map(([id]) => [id, error] as const);
    });
    for (const [id, answer] of answers) {
      this.#claims.get(id)?.answer(answer);
      if (this.#claims.delete(id)) this.#inFlight.add(id);
    }
    for (const notify of waiting) notify();
    return answers.length > 0;
  }

  async #send(exchange: BudgetExchange): Promise<ClaimAnswers> {
    const { client } = this;
    const workflowId = budgetIdOf(this.job);
    const never = new AbortController().signal;
    const update = () => client.workflow.getHandle(workflowId).executeUpdate("exchange", { args: [exchange] });
    try {
      return (await retryTransient(client, never, update)) as ClaimAnswers;
    } catch (error) {
      // The update may have reached a run that was just continuing as new. If so, send it again.
      const closed = hasErrorName(error, "WorkflowNotFoundError") || hasErrorName(error, "WorkflowUpdateFailedError");
      if (!closed || !(await retryTransient(client, never, () => isRunning(client, workflowId)))) throw error;
      await sleep(POLL_MS.min);
      return this.#send(exchange);
    }
  }
}
