// What an agent tells its owner.

/** Counts of this process, since the agent was made. */
export interface AgentStats {
  readonly calls: number;
  /** The calls that a program answered. */
  readonly reused: number;
  /** The calls in which the model took over from a program. */
  readonly fallbacks: number;
  /** Requests to a model, those of learning, trials and sub-invokes included. */
  readonly modelCalls: number;
}

export interface AgentProgram {
  readonly id: string;
  /** A candidate is being tried. With `review`, it then waits for a person before it serves. */
  readonly state: "candidate" | "review" | "serving" | "retired";
  /** A JavaScript function of the inputs. A model wrote it, so show it as text. */
  readonly source: string;
  /** Why it was retired, or what it waits for. */
  readonly reason?: string;
  /** Milliseconds since 1970. */
  readonly createdAt: number;
  /** The different inputs on which it has agreed with the model. */
  readonly trials: number;
  /** The calls that it answered alone, and those in which the model had to take over. */
  readonly served: number;
  readonly fallbacks: number;
}
