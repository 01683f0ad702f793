import { z } from "zod";
import * as schemas from "../schemas.js";
import { checkpointDelta } from "./checkpoints.js";

// docs/reference/journal-format.md describes these. A line that version 1 allows must be readable for ever.

const { count, time, flag, value, error } = schemas;
const id = z.string();
const inTurn = { invoke: id, turn: count };
const inCall = { ...inTurn, callId: id };
const line = <Type extends string, Fields extends z.ZodRawShape>(type: Type, fields: Fields) =>
  z.object({ type: z.literal(type), ...fields });

const schema = z.discriminatedUnion("type", [
  line("system", { id, content: z.string() }),
  line("model", schemas.model.shape),
  line("invoke", {
    id,
    time,
    parent: z.object(inTurn).optional(),
    ...schemas.invokeFields,
    opening: z.array(z.union([schemas.message, id])),
  }),
  line("query", { ...inTurn, id, time, model: z.string(), ...schemas.queryFields }),
  line("reply", { query: id, time, ...schemas.replyFields }),
  line("edit", { ...inTurn, reply: z.string().optional() }),
  line("exec", { ...inTurn, time, code: z.string(), seed: z.string(), languageVersion: count.optional() }),
  line("chance", { ...inTurn, clock: schemas.clock, settled: z.array(count) }),
  line("call", { ...inCall, time, ...schemas.callFields }),
  line("start", { ...inCall, undone: flag }),
  line("result", {
    ...inCall,
    time,
    value: value.required(),
    error: error.optional(),
    digest: z.string().optional(),
    unstored: flag,
  }),
  line("finish", {
    ...inTurn,
    time,
    ending: schemas.ending,
    output: z.string(),
    value: value.optional(),
    error: error.optional(),
    byHook: schemas.turnByHook,
    course: schemas.course.optional(),
  }),
  line("observation", { ...inTurn, text: z.string(), nextTranscript: schemas.patch.optional() }),
  line("end", {
    invoke: id,
    time,
    outcome: schemas.outcome,
    value: value.optional(),
    error: error.optional(),
    errorUsage: schemas.errorUsage,
    byHook: flag,
  }),
  line("reopen", { invoke: id, checkpoint: checkpointDelta.optional() }),
  line("fork", { ...inTurn, settled: count.optional() }),
]);

export type JournalLine<Type extends string = string> = Extract<z.infer<typeof schema>, { type: Type }>;

/** Throws the reason if the text is not a valid line. */
export function parseLine(text: string): JournalLine {
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch {
    throw new Error("it is not JSON");
  }
  return schemas.parseWith(schema, data);
}
