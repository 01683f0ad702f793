import { z } from "zod";
import { quote } from "../quote.js";
import { parseWith } from "../schemas.js";

// Every 1.x version only added fields, so one schema reads them all. Writers put null for what they leave out.

const text = z.string().nullish();
const amount = z.number().nonnegative().nullish();
const extra = z.record(z.string(), z.unknown()).nullish();

const part = z.object({ type: z.string(), text, source: z.object({ path: text }).nullish() });
export const content = z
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
  final_metrics: z
    .object({ total_prompt_tokens: amount, total_completion_tokens: amount, total_cost_usd: amount })
    .nullish()
    // These are only compared with the steps, so odd ones are no reason to refuse a file.
    .catch(undefined),
  continued_trajectory_ref: text,
  // Parsed later, one at a time, so that deep nesting cannot overflow the stack.
  subagent_trajectories: z.array(z.unknown()).nullish(),
  extra,
});

export type AtifDocument = z.infer<typeof trajectory>;
export type AtifDocumentStep = z.infer<typeof step>;
export type AtifReference = z.infer<typeof reference>;

/** Throws the reason if the data is not an ATIF document. */
export function parseDocument(data: unknown): AtifDocument {
  const version: unknown = Object(data).schema_version;
  if (typeof version !== "string")
    throw new Error("it is neither a jaz-ts journal nor ATIF, which has a schema_version");
  if (!/^ATIF-v1\.\d+$/.test(version)) {
    throw new Error(`it has the schema_version ${quote(version.slice(0, 40))}, and only ATIF-v1.0 to v1.8 are known`);
  }
  return parseWith(trajectory, data);
}

export const resultsOf = (step: AtifDocumentStep) => step.observation?.results ?? [];

export const referencesIn = (step: AtifDocumentStep): AtifReference[] =>
  resultsOf(step).flatMap((one) => one.subagent_trajectory_ref ?? []);
