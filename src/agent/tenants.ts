// What this process keeps for each tenant of an agent: a view of its programs, and the samples that wait to be studied.
import { AsyncResource } from "node:async_hooks";
import { messageOf } from "../values/errors.js";
import { setImmediate } from "../values/real-time.js";
import type { AgentDefinition } from "./definition.js";
import type { CallSample } from "./learning/sample.js";
import { study } from "./learning/study.js";
import { recordIdOf } from "./programs/format.js";
import { ProgramCache } from "./programs/program-cache.js";

/** Further samples are dropped. Enough wait to confirm a program as soon as it has been learnt. */
const MAX_WAITING_SAMPLES = 12;
const MAX_CACHED_TENANTS = 1_000;

export class TenantPrograms {
  #waiting = 0;
  #studying: Promise<void> = Promise.resolve();

  constructor(
    private readonly agent: AgentDefinition,
    readonly cache: ProgramCache,
  ) {}

  get hasRoom(): boolean {
    return this.#waiting < MAX_WAITING_SAMPLES;
  }

  get isIdle(): boolean {
    return this.#waiting === 0;
  }

  /** Studies a sample after those before it, and only once the caller has had its result. */
  add(sample: CallSample): void {
    if (!this.hasRoom) return;
    const work = AsyncResource.bind(() => study(this.agent, this.cache, sample));
    const warn = (error: unknown) =>
      this.agent.warn("JAZ_AGENT_LEARNING", `could not learn from a call, which was not affected: ${messageOf(error)}`);
    this.#waiting++;
    this.#studying = this.#studying
      .then(() => new Promise<void>((resolve) => setImmediate(resolve)))
      .then(work)
      .catch(warn)
      .finally(() => this.#waiting--);
  }

  async idle(): Promise<void> {
    while (!this.isIdle) await this.#studying;
    await this.cache.flush();
  }
}

export class AgentTenants {
  /** Least recently used first. */
  readonly #tenants = new Map<string | undefined, TenantPrograms>();

  constructor(private readonly agent: AgentDefinition) {}

  async of(tenant: string | undefined): Promise<TenantPrograms> {
    const { agent } = this;
    const { input, returns } = await agent.schemas();
    let found = this.#tenants.get(tenant);
    if (!found) {
      const owner = { name: agent.name, tenant, task: agent.task, confirmations: agent.confirmations };
      const address = { store: agent.store, id: recordIdOf(owner, [input?.type ?? "", returns?.type ?? ""]) };
      const warn = (error: unknown) =>
        agent.warn("JAZ_AGENT_STORE", `cannot use its stored programs, so the model answers. ${messageOf(error)}`);
      found = new TenantPrograms(agent, new ProgramCache(address, owner, warn));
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
