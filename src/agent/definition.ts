// An agent's checked options and its state in this process.
import type { Hook } from "../core/hook.js";
import type { InvokeOptions } from "../core/options.js";
import type { Store } from "../store/store.js";
import type { CompiledSchema } from "../values/schema.js";
import type { NamedData } from "./data/scope-state.js";
import type { AgentStats } from "./reports.js";

export interface AgentSchemas {
  readonly input: CompiledSchema | undefined;
  readonly returns: CompiledSchema | undefined;
}

export interface AgentDefinition {
  readonly name: string;
  readonly task: string;
  readonly store: Store;
  readonly confirmations: number;
  readonly audit: number;
  readonly review: boolean;
  readonly reuse: boolean;
  readonly check: ((result: unknown, inputs: NamedData) => unknown) | undefined;
  readonly options: InvokeOptions;
  readonly stats: { -readonly [Count in keyof AgentStats]: number };
  /** Counts the model calls. */
  readonly counter: Hook;
  schemas(): Promise<AgentSchemas>;
  /** Emits a process warning, unless this agent has emitted one with this code. */
  warn(code: string, message: string): void;
}

/** The task, followed by the type of the inputs if that has comments. Otherwise their previews show as much. */
export const taskFor = ({ task }: AgentDefinition, { input }: AgentSchemas): string =>
  input?.type.includes("/*") ? `${task}\n\nThe inputs have this type:\n${input.type}` : task;

export const warnOfNoReuse = (agent: AgentDefinition, why: string): void =>
  agent.warn("JAZ_AGENT_NO_REUSE", `cannot learn from a call, because ${why}.`);
