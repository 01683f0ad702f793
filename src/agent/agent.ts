import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Hook } from "../core/hook.js";
import { checkOptions, INHERITED, type InvokeOptions } from "../core/options.js";
import { isCalledByAgent } from "../core/surroundings.js";
import { checkType, requireCount } from "../hooks/checks.js";
import type { Verdict } from "../hooks/validation/validator.js";
import { quote } from "../journal/quote.js";
import { memoryStore } from "../store/memory.js";
import { type Store, storedId } from "../store/store.js";
import { declareSignature, describe } from "../values/describe.js";
import { PolicyError, UsageError } from "../values/errors.js";
import { once } from "../values/once.js";
import { checkKeys, checkNumber } from "../values/options.js";
import type { DeepReadonly } from "../values/readonly.js";
import { compileSchema, type Infer, type Schema } from "../values/schema.js";
import { sharedState } from "../values/shared-state.js";
import { terminalText } from "../values/terminal-text.js";
import { callAgent } from "./call/call.js";
import { agentContext, withAgentContext } from "./context.js";
import type { AgentDefinition } from "./definition.js";
import { publicProgram, type StoredProgram } from "./programs/program.js";
import type { AgentProgram, AgentStats } from "./reports.js";
import { AgentTenants } from "./tenants.js";

type AgentInputs<Input> = unknown extends Infer<Input> ? Record<string, unknown> : Infer<Input>;
type AgentArgument<Input> = Input extends StandardSchemaV1 ? StandardSchemaV1.InferInput<Input> : AgentInputs<Input>;

export interface AgentOptions<Input extends Schema = Schema, Returns extends Schema = Schema>
  extends Omit<InvokeOptions<Returns>, "key" | "parentDepth"> {
  /** Names its programs in the store. */
  name: string;
  /** What each call is to do. */
  task: string;
  /** The type of a call's object of inputs, which must be plain data. */
  input?: Input;
  /** Default: a `memoryStore()` of its own. */
  store?: Store;
  /** Checks each result, whether a program's or the model's. It refuses by giving `false` or a reason, or by throwing. */
  check?(result: Infer<Returns>, inputs: DeepReadonly<AgentInputs<Input>>): Verdict | PromiseLike<Verdict>;
  /** On how many further inputs a program must agree with the model before it serves. Default: 3. */
  confirmations?: number;
  /** The share of a program's calls that go to the model instead, to be compared. Default: 0.02. */
  audit?: number;
  /** Whether a person must approve a program before it serves. Default: false. */
  review?: boolean;
  /** With `false`, the model answers every call and nothing is learnt. */
  reuse?: boolean;
}

export interface TenantOptions {
  /** Keeps this user's or customer's programs apart from all others. */
  tenant?: string;
}

export interface AgentCallOptions extends TenantOptions, Pick<InvokeOptions, "signal" | "key"> {
  /** Added to the agent's hooks. They also see the learning and the trials that follow from this call. */
  hooks?: readonly Hook[];
  /** Added to the agent's scope. */
  scope?: object;
}

export interface Agent<Inputs = Record<string, unknown>, Result = unknown> {
  (inputs: Inputs, options?: AgentCallOptions): Promise<Result>;
  readonly stats: AgentStats;
  /** Oldest first. */
  programs(options?: TenantOptions): Promise<AgentProgram[]>;
  /** Lets a program serve, once it has passed its trials. It also brings back one that was retired. */
  approve(id: string, options?: TenantOptions): Promise<void>;
  retire(id: string, options?: TenantOptions): Promise<void>;
  /** Resolves once learning and trials are over and the counts are stored. It never rejects. */
  idle(): Promise<void>;
}

/** What `jaz mcp` and `jaz programs` read of an agent. The agent may come from another copy of the package. */
export interface AgentDescription extends Pick<AgentOptions, "name" | "task" | "input"> {
  readonly store: Store;
}

const descriptions = sharedState("agents", () => new WeakMap<object, AgentDescription>());

/** Undefined if the value is no agent. */
export const describeAgent = (value: unknown): AgentDescription | undefined => descriptions.get(value as object);

const OWN_OPTIONS = ["name", "task", "input", "store", "check", "confirmations", "audit", "review", "reuse"];

function define(given: AgentOptions): AgentDefinition {
  checkKeys("agent", given, [...OWN_OPTIONS, ...INHERITED, "returns", "local", "useDefaults"]);
  const { name, task, input, store = memoryStore(), check, ...rest } = given;
  const { confirmations = 3, audit = 0.02, review = false, reuse = true, ...options } = rest;
  storedId("programs", "agent", store, name, "name");
  if (typeof task !== "string" || task.trim() === "")
    throw new UsageError("agent's task must be a string that is not empty.");
  checkOptions("invoke", options);
  checkType("agent's check", check, "function");
  requireCount("agent's confirmations", confirmations);
  checkNumber("agent's confirmations", confirmations, { min: 1, max: 10_000 });
  checkNumber("agent's audit", audit, { max: 1 });
  checkType("agent's review", review, "boolean");
  checkType("agent's reuse", reuse, "boolean");

  const stats = { calls: 0, reused: 0, fallbacks: 0, modelCalls: 0 };
  const counter: Hook = {
    name: "agentStats",
    observer: true,
    queryExit({ sent }) {
      stats.modelCalls += Number(sent);
    },
  };
  const compile = (schema: Schema | undefined, name: string) =>
    schema === undefined ? undefined : compileSchema(schema, { name });
  const schemas = once(async () => ({
    input: await compile(input, "input"),
    returns: await compile(options.returns, "returns"),
  }));
  const warned = new Set<string>();
  function warn(code: string, message: string): void {
    if (!warned.has(code)) process.emitWarning(`The agent ${quote(name)} ${terminalText(message)}`, { code });
    warned.add(code);
  }
  const settings = { name, task, store, confirmations, audit, review, reuse, options };
  return { ...settings, check: check as AgentDefinition["check"], stats, counter, schemas, warn };
}

/**
 * A typed function that the model answers at first, and a program that it has written once that has been checked.
 *
 * @example
 * const total = agent({ name: "total", task: "Total the invoice", input: z.object({ invoice }), returns: z.number() });
 * await total({ invoice });
 */
export function agent<Input extends Schema = string, Returns extends Schema = string>(
  options: AgentOptions<Input, Returns>,
): Agent<AgentArgument<Input>, Infer<Returns>> {
  const definition = define(options as AgentOptions);
  const { name, task, store, stats } = definition;
  const tenants = new AgentTenants(definition);

  function tenantIn({ tenant = agentContext().tenant }: TenantOptions): string | undefined {
    if (tenant !== undefined) storedId("programs", name, store, tenant, "tenant");
    return tenant;
  }

  async function call(inputs: unknown = {}, given: AgentCallOptions = {}): Promise<never> {
    // `items.map(agent)` passes an index as the second argument, which is ignored.
    const own: AgentCallOptions = typeof given === "number" ? {} : given;
    checkKeys(name, own, ["tenant", "hooks", "scope", "signal", "key"]);
    const { tenant: _tenant, ...overrides } = own;
    if (isCalledByAgent() && (own.tenant ?? own.scope ?? own.hooks) !== undefined) {
      throw new PolicyError(`Agent code cannot give ${name} a tenant, a scope or hooks; the host can, inside a tool.`);
    }
    checkOptions("invoke", overrides);
    const tenant = tenantIn(own);
    return withAgentContext({ tenant }, () =>
      callAgent(definition, () => tenants.of(tenant), inputs, overrides),
    ) as never;
  }

  async function cacheFor(owner: string, given: TenantOptions = {}) {
    // Agent code that was given this agent as an input must not approve its programs, or read another tenant's.
    if (isCalledByAgent()) throw new PolicyError(`Agent code cannot call ${owner}; the host can offer it as a tool.`);
    checkKeys(owner, given, ["tenant"]);
    return (await tenants.of(tenantIn(given))).cache;
  }

  const members: Omit<Agent, "stats"> = {
    async programs(given) {
      const cache = await cacheFor("programs", given);
      await cache.flush();
      const isWaiting = ({ state, isApproved }: StoredProgram) =>
        state === "serving" && definition.review && !isApproved;
      return (await cache.read()).map((one) => publicProgram(isWaiting(one) ? { ...one, state: "review" } : one));
    },
    approve: async (id, given) => (await cacheFor("approve", given)).decide(id, "approve"),
    retire: async (id, given) => (await cacheFor("retire", given)).decide(id, "retire"),
    idle: () => tenants.idle(),
  };
  declareSignature(call, async () => {
    const { input, returns } = await definition.schemas();
    return `(inputs: ${input?.type ?? "object"}): Promise<${returns?.type ?? "unknown"}>`;
  });
  descriptions.set(call, { name, task, store, input: options.input });
  Object.defineProperties(call, { name: { value: name }, stats: { get: () => ({ ...stats }), enumerable: true } });
  return Object.freeze(Object.assign(describe(call, task), members)) as never;
}
