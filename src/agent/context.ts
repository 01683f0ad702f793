import { AsyncLocalStorage } from "node:async_hooks";
import { sharedState } from "../values/shared-state.js";

interface AgentCallContext {
  /** An agent that is called during another's call learns for the same tenant. */
  readonly tenant?: string | undefined;
  /** The interceptors under which a host function is running. They ignore any call that the function itself makes. */
  readonly inside?: readonly object[];
}

const storage = sharedState("agentContext", () => new AsyncLocalStorage<AgentCallContext>());

export const agentContext = (): AgentCallContext => storage.getStore() ?? {};

export const withAgentContext = <T>(change: AgentCallContext, fn: () => T): T =>
  storage.run({ ...agentContext(), ...change }, fn);
