import { type Agent, type AgentDescription, describeAgent } from "../agent/agent.js";

export interface ExportedAgent extends AgentDescription {
  readonly agent: Agent;
  readonly exportName: string;
}

/** The agents among a module's exports. One that is exported under several names is there once. */
export function agentsIn(module: object): ExportedAgent[] {
  const found = new Map<Agent, ExportedAgent>();
  for (const [exportName, agent] of Object.entries(module)) {
    const description = describeAgent(agent);
    if (description && !found.has(agent)) found.set(agent, { ...description, agent, exportName });
  }
  return [...found.values()];
}
