import { z } from "zod";

// Schemas for the parts of a trace that journals and our own ATIF files share. Imported lazily, because of zod.

export const count = z.int().nonnegative();
export const time = z.number().min(-8.64e15).max(8.64e15);
export const flag = z.literal(true).optional();
export const message = z.object({
  role: z.enum(["system", "user", "assistant"]),
  content: z.string(),
  imageDigests: z.array(z.string()).optional(),
});
export const patch = z.array(z.union([message, z.tuple([count, count])]));
export const value = z.object({ preview: z.string(), encoded: z.string().optional() });
export const outcome = z.enum(["return", "throw", "failed", "cancelled"]);
export const ending = z.enum(["continue", "return", "throw", "rejected"]);
export const turnByHook = z.enum(["supplied", "replaced"]).optional();
export const clock = z.array(z.number()).refine((numbers) => numbers.length % 2 === 0, "expected pairs of numbers");

const amount = z.number().optional();

const usage = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  cachedTokens: amount,
  cacheWriteTokens: amount,
  reasoningTokens: amount,
});

export const errorUsage = z
  .object({
    turns: z.number(),
    calls: z.number(),
    inputTokens: z.number(),
    outputTokens: z.number(),
    cachedTokens: z.number(),
    reasoningTokens: amount,
    costUsd: amount,
  })
  .transform((totals) => ({ ...totals, costUsd: totals.costUsd }))
  .optional();

export const statedUsage = z
  .object({
    calls: count,
    inputTokens: amount,
    outputTokens: amount,
    cachedTokens: amount,
    costUsd: amount,
    cutOffCalls: count,
  })
  .partial();

export const error = z.object({
  name: z.string(),
  message: z.string(),
  status: amount,
  code: z.string().optional(),
  usage: usage.optional(),
  costUsd: amount,
});

export const course = z.object({
  statement: count.optional(),
  errorLine: count.optional(),
  changedVariables: z.array(z.string()).optional(),
  editedTools: z.array(z.string()).optional(),
  transformed: flag,
  original: z.object({ ending: z.enum(["continue", "return", "throw"]), error: error.optional() }).optional(),
  steps: count.optional(),
  undone: flag,
  refusedValue: count.optional(),
  wording: z.array(z.string()).optional(),
});

export const model = z.object({
  id: z.string(),
  contextWindow: amount,
  inputLimit: amount,
  maxOutputTokens: amount,
  price: z.object({ input: z.number(), output: z.number(), cacheRead: amount, cacheWrite: amount }).optional(),
});

const reply = z.object({
  text: z.string(),
  finish: z.enum(["stop", "length", "filter"]).optional(),
  usage: usage.optional(),
  requestId: z.string().optional(),
  costUsd: amount,
  program: z.object({ id: z.string(), isTrial: z.literal(true).optional(), state: z.string().optional() }).optional(),
});

const hash = z.string().optional();

const given = z.object({
  text: hash,
  omitted: z.array(z.string()).optional(),
  returns: hash,
  variables: z.array(
    z.object({
      name: z.string(),
      shown: hash,
      outline: z.string(),
      functions: z.record(z.string(), z.string()).optional(),
    }),
  ),
  build: hash,
  inputRules: count.optional(),
});

/** The fields that are known when an invoke begins. `queryFields` and `callFields` are the same for calls. */
export const invokeFields = {
  conversation: z.object({ id: z.string(), messageId: z.string(), text: z.string(), isCode: flag }).optional(),
  key: z.string().optional(),
  isAgentKey: flag,
  depth: count,
  order: count,
  startedBy: z.enum(["agent", "host", "hook", "tool"]),
  language: z.string().optional(),
  capabilities: z
    .object({
      copiesData: z.boolean(),
      hidesProperties: z.boolean(),
      imports: z.array(z.string()),
      modules: z.array(z.string()).optional(),
      files: z.boolean(),
    })
    .optional(),
  pools: z.array(count).optional(),
  inputs: z.array(
    z.object({ name: z.string(), preview: z.string(), scope: z.boolean(), digest: z.string().optional() }),
  ),
  editedInputs: flag,
  given: given.optional(),
  callIdSeed: z.string().optional(),
};
export const queryFields = {
  sent: z.boolean(),
  side: z.array(message).optional(),
  edit: patch.optional(),
  view: patch.optional(),
  ceiling: z.object({ inputTokens: z.number(), outputTokens: z.number() }).optional(),
};
/** The fields that are known when a model call ends. */
export const replyFields = { reply: reply.optional(), rules: count.optional(), error: error.optional() };
export const callFields = {
  name: z.string(),
  argument: value,
  proposed: z.string().optional(),
  digests: z.object({ proposed: z.string(), final: z.string() }).optional(),
  ownId: z.string().optional(),
  idempotent: z.boolean(),
  indirect: flag,
  file: z.object({ writes: z.boolean(), digest: hash, sizes: z.tuple([z.int(), z.int()]).optional() }).optional(),
};

/** Returns the parsed data, or throws a short message about the first mismatch. `at` is a prefix for its path. */
export function parseWith<T>(schema: z.ZodType<T>, data: unknown, at = ""): T {
  const { data: read, error } = schema.safeParse(data);
  const [fault] = error?.issues ?? [];
  if (!fault) return read as T;
  const path = (at + fault.path.map((step) => `.${String(step)}`).join("")).replace(/^\./, "");
  throw new Error(`${path ? `${path}: ` : ""}${fault.message.replace(/^Invalid input: /, "")}`);
}
