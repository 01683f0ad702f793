// What this process keeps for each tenant of an agent: a copy of its programs, and the samples that wait their turn.
import { AsyncResource } from "node:async_hooks";
import { messageOf } from "../values/errors.js";
import { setImmediate } from "../values/real-time.js";
import type { AgentDefinition } from "./definition.js";
import { processSample } from "./learning/process-sample.js";
import type { CallSample } from "./learning/sample.js";
import { recordIdOf } from "./programs/format.js";
import { ProgramCache } from "./programs/program-cache.js";

/**
 * Samples beyond these limits are dropped. A tenant's limit is enough to confirm a program that has just been learnt.
 */
const MAX_WAITING = { ofTenant: 12, ofAgent: 200 };
/** How many tenants' samples are worked on at once, so that learning leaves the model's capacity to the callers. */
const MAX_AT_ONCE = 4;
const MAX_CACHED_TENANTS = 1_000;

/** The samples of all the tenants of one agent. */
class SampleQueue {
  waiting = 0;
  #running = 0;
  readonly #starters: (() => void)[] = [];

  /** Starts the work on a later pass of the event loop, so that the caller gets its result first. */
  async run(work: () => Promise<void>): Promise<void> {
    await new Promise<void>((start) => {
      if (this.#running >= MAX_AT_ONCE) return void this.#starters.push(start);
      this.#running++;
      setImmediate(start);
    });
    try {
      await work();
    } finally {
      const next = this.#starters.shift();
      if (next) next();
      else this.#running--;
    }
  }
}

export class TenantPrograms {
  #waiting = 0;
  #last: Promise<void> = Promise.resolve();

  constructor(
    private readonly agent: AgentDefinition,
    private readonly queue: SampleQueue,
    readonly cache: ProgramCache,
  ) {}

  get hasRoom(): boolean {
    return this.#waiting < MAX_WAITING.ofTenant && this.queue.waiting < MAX_WAITING.ofAgent;
  }

  get isIdle(): boolean {
    return this.#waiting === 0 && !this.cache.hasUnstoredCounts;
  }

  #countWaiting(change: number): void {
    this.#waiting += change;
    this.queue.waiting += change;
  }

  /** Works on a sample after this tenant's earlier ones. */
  add(sample: CallSample): void {
    if (!this.hasRoom) return;
    const work = AsyncResource.bind(() => processSample(this.agent, this.cache, sample));
    const warn = (error: unknown) =>
      this.agent.warn("JAZ_AGENT_LEARNING", `could not learn from a call, which was not affected: ${messageOf(error)}`);
    this.#countWaiting(1);
    this.#last = this.#last
      .then(() => this.queue.run(work))
      .catch(warn)
      .finally(() => this.#countWaiting(-1));
  }

  async idle(): Promise<void> {
    while (this.#waiting > 0) await this.#last;
    await this.cache.flush();
  }
}

export class AgentTenants {
  /** Least recently used first. */
  readonly #tenants = new Map<string | undefined, TenantPrograms>();
  readonly #queue = new SampleQueue();

  constructor(private readonly agent: AgentDefinition) {}

  async of(tenant: string | undefined): Promise<TenantPrograms> {
    const { agent } = this;
    const { input, returns } = await agent.schemas();
    let found = this.#tenants.get(tenant);
    if (!found) {
      const types = `(${input?.type ?? "object"}) => ${returns?.type ?? "unknown"}`;
      const owner = { name: agent.name, tenant, task: agent.task, types, confirmations: agent.confirmations };
      const address = { store: agent.store, id: recordIdOf(owner, [input?.type ?? "", returns?.type ?? ""]) };
      const warn = (error: unknown) =>
        agent.warn("JAZ_AGENT_STORE", `cannot use its stored programs, so the model answers. ${messageOf(error)}`);
      found = new TenantPrograms(agent, this.#queue, new ProgramCache(address, owner, warn));
      this.#makeRoom();
    }
    this.#tenants.delete(tenant);
    this.#tenants.set(tenant, found);
    return found;
  }

  #makeRoom(): void {
    for (const [tenant, { isIdle }] of this.#tenants) {
      if (this.#tenants.size < MAX_CACHED_TENANTS) return;
      if (isIdle) this.#tenants.delete(tenant);
    }
  }

  async idle(): Promise<void> {
    await Promise.all(Array.from(this.#tenants.values(), (tenant) => tenant.idle()));
  }
}
