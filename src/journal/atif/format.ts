type Extra = Record<string, unknown>;

/** A document of the Agent Trajectory Interchange Format, version 1.8, as far as this package writes it. */
export interface AtifTrajectory {
  schema_version: "ATIF-v1.8";
  session_id: string;
  trajectory_id: string;
  agent: { name: string; version: string; model_name?: string; tool_definitions?: Extra[] };
  steps: AtifStep[];
  notes?: string;
  final_metrics: {
    total_prompt_tokens: number;
    total_completion_tokens: number;
    total_cached_tokens: number;
    total_cost_usd?: number;
    total_steps: number;
  };
  extra: Extra;
  subagent_trajectories?: AtifTrajectory[];
}

export interface AtifStep {
  step_id: number;
  timestamp?: string;
  source: "system" | "user" | "agent";
  model_name?: string;
  message: string;
  reasoning_content?: string;
  tool_calls?: { tool_call_id: string; function_name: string; arguments: Extra }[];
  observation?: { results: AtifResult[] };
  metrics?: {
    prompt_tokens?: number;
    completion_tokens?: number;
    cached_tokens?: number;
    cost_usd?: number;
    extra?: Extra;
  };
  llm_call_count?: number;
  is_copied_context?: boolean;
  extra?: Extra;
}

export interface AtifResult {
  source_call_id?: string;
  content?: string;
  subagent_trajectory_ref?: { trajectory_id: string }[];
}

/** The key in `extra` that holds what ATIF has no field for, and the version of that data. */
export const EXTENSION_KEY = "jaz_ts";
export const EXTENSION_VERSION = 1;

/** The tool that stands for running a turn's code. */
export const RUN_CODE = "run_code";
