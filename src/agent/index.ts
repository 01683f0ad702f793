export { type Agent, type AgentCallOptions, type AgentOptions, agent, type TenantOptions } from "./agent.js";
export type { AgentProgram, AgentStats } from "./reports.js";
