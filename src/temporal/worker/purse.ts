import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Hook, HookEvent } from "../../core/hook.js";
import type { CallOutcome } from "../../hooks/budget/gate.js";
import { Ledger, type Spending, UNITS } from "../../hooks/budget/ledger.js";
import { ReplyCeilings } from "../../hooks/budget/reply-ceilings.js";
import { assumedUsage, MIN_OUTPUT_TOKENS, type UsageBound, usageBoundOf } from "../../hooks/budget/usage-bound.js";
import { FatalError } from "../../values/errors.js";
import { type Client, isNamed, isRunning, persist, reasonOf } from "../connection.js";
import { budgetIdOf, type Exchange, type Grants, type JobFacts } from "../messages.js";

const NOTHING: Spending = { usd: 0, calls: 0, tokens: 0 };
const MAX_CLAIMS = 200;
/** The calls of other workers are out of sight, so each call leaves room for a batch of the default width. */
const MIN_CALLERS = 20;
const ASK_AGAIN_MS = { soonest: 50, rarest: 1_000 };

interface Claim {
  readonly most: Spending;
  readonly least: Spending | undefined;
  answer(spent: Spending | Error): void;
}

interface Listeners {
  /** Given a promise for each call, which resolves once the budget knows what that call used. */
  onBooking(booked: Promise<void>): void;
  /** The budget cannot cover the first call of any item of a batch, however small its inputs. */
  onSpent(): void;
}

/**
 * One worker's dealings with the budget of one job, by the rules of `budgetPool`. Whatever its model calls have to say
 * during one exchange goes into the next, so their number does not load the budget's workflow.
 */
export class Purse {
  readonly #limits: Spending;
  readonly #claims = new Map<string, Claim>();
  readonly #inFlight = new Set<string>();
  readonly #charges = new Map<string, Spending>();
  readonly #ceilings = new ReplyCeilings();
  /** What the job had spent when this worker last heard. */
  #spent = NOTHING;
  #dealing = false;
  #nudge = new AbortController();
  /** Told once the charges that are waiting now have been booked. */
  #onBooked: (() => void)[] = [];

  constructor(
    private readonly client: Client,
    private readonly job: JobFacts,
  ) {
    this.#limits = { usd: Infinity, calls: Infinity, tokens: Infinity, ...job.budget };
  }

  hook({ onBooking, onSpent }: Listeners): Hook {
    return {
      name: "budget",
      // So that a reply which the journal or another hook supplies costs nothing.
      last: true,
      querySend: async ({ supplied, model, messages, maxOutputTokens, settled, signal, depth, side }) => {
        if (supplied) return;
        const id = randomUUID();
        const call = { model, messages, maxOutputTokens };
        const callers = Math.max(this.#claims.size + this.#inFlight.size + 1, MIN_CALLERS);
        let demand = this.#ceilings.demand(new Ledger(this.#limits, this.#spent), call, callers);
        // Why a call was cancelled says nothing of what the provider did with it.
        const used = (end: CallOutcome) =>
          this.#chargeFor(assumedUsage(demand), signal.aborted ? { ...end, error: undefined } : end);
        onBooking(settled.then((end) => this.#charge(id, used(end))));
        const ofRoot = depth === 1 && !side;
        const shortest = { ...demand, outputTokens: Math.min(demand.outputTokens, MIN_OUTPUT_TOKENS) };
        // Refusing a deeper call cancels its siblings, so it waits for the calls in flight, which are paid for.
        const least = ofRoot ? this.#chargeFor(shortest, { sent: true }) : undefined;
        const spent = await this.#claim(id, { most: this.#chargeFor(demand, { sent: true }), least });
        if (spent instanceof Error) return { abort: spent };
        this.#spent = spent;
        const pass = this.#ceilings.reserve(new Ledger(this.#limits, spent), call, demand);
        if (pass instanceof Error) {
          // Only an item's own calls are sure to have the model and the system prompt that all items share.
          if (ofRoot && !this.#coversSystemPrompt(spent, call)) onSpent();
          return { abort: pass };
        }
        settled.then(pass?.release);
        demand = { ...demand, outputTokens: pass?.maxOutputTokens ?? demand.outputTokens };
        return { maxOutputTokens: pass?.maxOutputTokens };
      },
    };
  }

  #coversSystemPrompt(spent: Spending, { model, messages }: Pick<HookEvent<"querySend">, "model" | "messages">) {
    const system = messages.filter(({ role }) => role === "system");
    return new Ledger(this.#limits, spent).hasRoomFor(1, usageBoundOf(model, system));
  }

  #chargeFor(demand: UsageBound, settlement: CallOutcome): Spending {
    const scratch = new Ledger(this.#limits, NOTHING);
    scratch.carry(demand, settlement);
    const { spent } = scratch;
    // A price that is no number is refused once the claim is granted.
    return UNITS.every((unit) => Number.isFinite(spent[unit])) ? spent : NOTHING;
  }

  #claim(id: string, amounts: Omit<Claim, "answer">): Promise<Spending | Error> {
    return new Promise((answer) => {
      this.#claims.set(id, { ...amounts, answer });
      this.#deal();
    });
  }

  #charge(id: string, used: Spending): Promise<void> {
    this.#claims.delete(id);
    this.#inFlight.delete(id);
    this.#charges.set(id, used);
    this.#deal();
    return new Promise((resolve) => this.#onBooked.push(resolve));
  }

  #deal(): void {
    this.#nudge.abort();
    if (this.#dealing) return;
    this.#dealing = true;
    setImmediate(() => void this.#dealUntilDone());
  }

  async #dealUntilDone(): Promise<void> {
    const busy = () => this.#claims.size + this.#inFlight.size + this.#charges.size > 0;
    for (let waitMs = ASK_AGAIN_MS.soonest; busy(); ) {
      this.#nudge = new AbortController();
      const granted = await this.#exchange();
      waitMs = granted ? ASK_AGAIN_MS.soonest : Math.min(2 * waitMs, ASK_AGAIN_MS.rarest);
      // With only calls in flight, it shows from time to time that this worker lives.
      const pauseMs = this.#claims.size > 0 ? waitMs : this.job.failoverMs / 3;
      if (busy()) await sleep(pauseMs, undefined, { signal: this.#nudge.signal }).catch(() => {});
    }
    this.#dealing = false;
  }

  async #exchange(): Promise<boolean> {
    const claims = [...this.#claims].slice(0, MAX_CLAIMS).map(([id, { most, least }]) => [id, most, least] as const);
    const exchange: Exchange = { claims, inFlight: [...this.#inFlight], charges: [...this.#charges] };
    const waiting = this.#onBooked;
    this.#onBooked = [];
    this.#charges.clear();
    const answers = await this.#send(exchange).catch((cause: unknown) => {
      const error = new FatalError(`The job's budget cannot be reached: ${reasonOf(cause)}.`, { cause });
      return claims.map(([id]) => [id, error] as const);
    });
    for (const [id, answer] of answers) {
      this.#claims.get(id)?.answer(answer);
      if (this.#claims.delete(id)) this.#inFlight.add(id);
    }
    for (const tell of waiting) tell();
    return answers.length > 0;
  }

  async #send(exchange: Exchange): Promise<Grants> {
    const { client } = this;
    const workflowId = budgetIdOf(this.job);
    const never = new AbortController().signal;
    const update = () => client.workflow.getHandle(workflowId).executeUpdate("exchange", { args: [exchange] });
    try {
      return (await persist(client, never, update)) as Grants;
    } catch (error) {
      // The run that it reached may just have continued as new.
      const closed = isNamed(error, "WorkflowNotFoundError") || isNamed(error, "WorkflowUpdateFailedError");
      if (!closed || !(await persist(client, never, () => isRunning(client, workflowId)))) throw error;
      await sleep(ASK_AGAIN_MS.soonest);
      return this.#send(exchange);
    }
  }
}
