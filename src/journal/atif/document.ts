import { z } from "zod";
import { quote } from "../quote.js";
import { checked } from "../shapes.js";

// Every 1.x version only added fields, so one reading serves them all. Writers put null for what they leave out.

const text = z.string().nullish();
const amount = z.number().nonnegative().nullish();
const extra = z.record(z.string(), z.unknown()).nullish();

const part = z.object({ type: z.string(), text, source: z.object({ path: text }).nullish() });
const content = z
  .union([z.string(), z.array(part)], { error: "expected text or a list of parts" })
  .transform((given) =>
    typeof given === "string"
      ? given
      : given.map(({ type, text, source }) => text ?? `[${type}: ${source?.path ?? "no path"}]`).join("\n"),
  );

const reference = z.object({ trajectory_id: text, trajectory_path: text, session_id: text });
const result = z.object({
  source_call_id: text,
  content: content.nullish(),
  subagent_trajectory_ref: z.array(reference).nullish(),
});

const step = z.object({
  source: z.enum(["system", "user", "agent"]),
  message: content,
  timestamp: text,
  model_name: text,
  reasoning_content: text,
  tool_calls: z
    .array(z.object({ tool_call_id: z.string(), function_name: z.string(), arguments: z.unknown() }))
    .nullish(),
  observation: z.object({ results: z.array(result) }).nullish(),
  metrics: z
    .object({ prompt_tokens: amount, completion_tokens: amount, cached_tokens: amount, cost_usd: amount })
    .nullish(),
  llm_call_count: amount,
  is_copied_context: z.boolean().nullish(),
  extra,
});

const trajectory = z.object({
  session_id: text,
  trajectory_id: text,
  agent: z.object({ name: z.string(), version: text, model_name: text }),
  steps: z.array(step),
  continued_trajectory_ref: text,
  // Each is read in its turn, so that no nesting overflows the stack.
  subagent_trajectories: z.array(z.unknown()).nullish(),
  extra,
});

export type Document = z.infer<typeof trajectory>;
export type DocumentStep = z.infer<typeof step>;
export type Reference = z.infer<typeof reference>;

/** Throws the first fault. */
export function documentIn(data: unknown): Document {
  const version: unknown = Object(data).schema_version;
  if (typeof version !== "string")
    throw new Error("it is neither a jaz-ts journal nor ATIF, which has a schema_version");
  if (!/^ATIF-v1\.\d+$/.test(version)) {
    throw new Error(`it has the schema_version ${quote(version.slice(0, 40))}, and only ATIF-v1.0 to v1.8 are known`);
  }
  return checked(trajectory, data);
}

export const resultsOf = (step: DocumentStep) => step.observation?.results ?? [];

export const referencesIn = (step: DocumentStep): Reference[] =>
  resultsOf(step).flatMap((one) => one.subagent_trajectory_ref ?? []);
