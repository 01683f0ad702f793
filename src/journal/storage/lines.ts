import { z } from "zod";
import * as shapes from "../shapes.js";

// docs/journal-format.md describes these. A line that version 1 allows must be readable for ever.

const { count, time, flag, value, error } = shapes;
const id = z.string();
const inTurn = { invoke: id, turn: count };
const inCall = { ...inTurn, callId: id };
const line = <Type extends string, Fields extends z.ZodRawShape>(type: Type, fields: Fields) =>
  z.object({ type: z.literal(type), ...fields });

const schema = z.discriminatedUnion("type", [
  line("system", { id, content: z.string() }),
  line("model", shapes.model.shape),
  line("invoke", {
    id,
    time,
    parent: z.object(inTurn).optional(),
    ...shapes.opened,
    opening: z.array(z.union([shapes.message, id])),
  }),
  line("query", { ...inTurn, id, time, model: z.string(), ...shapes.asked }),
  line("reply", { query: id, time, reply: shapes.reply.optional(), error: error.optional() }),
  line("edit", { ...inTurn, reply: z.string().optional() }),
  line("exec", { ...inTurn, time, code: z.string(), seed: z.string() }),
  line("chance", { ...inTurn, clock: shapes.clock, settled: z.array(count) }),
  line("call", { ...inCall, time, ...shapes.called }),
  line("start", { ...inCall, undone: flag }),
  line("result", { ...inCall, time, value: value.required(), error: error.optional(), digest: z.string().optional() }),
  line("finish", {
    ...inTurn,
    time,
    ending: shapes.ending,
    output: z.string(),
    value: value.optional(),
    error: error.optional(),
    byHook: shapes.turnByHook,
    course: shapes.course.optional(),
  }),
  line("observation", { ...inTurn, text: z.string() }),
  line("end", {
    invoke: id,
    time,
    outcome: shapes.outcome,
    value: value.optional(),
    error: error.optional(),
    byHook: flag,
  }),
  line("reopen", { invoke: id }),
  line("fork", { ...inTurn, settled: count.optional() }),
]);

export type JournalLine<Type extends string = string> = Extract<z.infer<typeof schema>, { type: Type }>;

/** Throws what is wrong with the text. */
export function parseLine(text: string): JournalLine {
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch {
    throw new Error("it is not JSON");
  }
  return shapes.checked(schema, data);
}
