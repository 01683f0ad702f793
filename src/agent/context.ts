import { AsyncLocalStorage } from "node:async_hooks";
import { sharedState } from "../values/shared-state.js";

interface AgentCallContext {
  /** An agent that is called during another's call learns for the same tenant. */
  readonly tenant?: string | undefined;
  /** The interceptors whose functions are running. What such a function calls is no call of their agents. */
  readonly inside?: readonly object[];
}

const storage = sharedState("agentContext", () => new AsyncLocalStorage<AgentCallContext>());

export const agentContext = (): AgentCallContext => storage.getStore() ?? {};

export const withAgentContext = <T>(change: AgentCallContext, fn: () => T): T =>
  storage.run({ ...agentContext(), ...change }, fn);
