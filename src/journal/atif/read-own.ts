import { z } from "zod";
import * as schemas from "../schemas.js";
import type { Trace, TraceInvoke, TraceTurn } from "../trace.js";
import { noUsage, withoutUndefined } from "../tree.js";
import { type AtifDocument, type AtifDocumentStep, parseDocument, referencesIn, resultsOf } from "./document.js";
import { EXTENSION_KEY, EXTENSION_VERSION, RUN_CODE } from "./format.js";

const { parseWith, count, flag } = schemas;
const time = schemas.time.optional();
const span = { start: time, end: time };
const result = { value: schemas.value.optional(), error: schemas.error.optional() };

const query = z.object({
  id: z.string(),
  model: z.string(),
  ...span,
  ...schemas.queryFields,
  count: count.optional(),
  inputWindow: z.number().optional(),
  ...schemas.replyFields,
});

const call = z.object({
  callId: z.string(),
  ...schemas.callFields,
  ...span,
  started: z.boolean(),
  resultDigest: z.string().optional(),
  outcome: z.enum(["return", "throw", "unfinished"]),
  ...result,
});

const turn = z.object({
  ...span,
  codeStart: time,
  queries: z.array(query),
  editedReply: z.string().optional(),
  output: z.string(),
  ending: z.enum([...schemas.ending.options, "noCode", "unfinished"]),
  ...result,
  byHook: schemas.turnByHook,
  course: schemas.course.optional(),
  observed: z.boolean(),
  nextTranscript: schemas.patch.optional(),
  calls: z.array(call),
  chance: z
    .object({ seed: z.string(), clock: schemas.clock, settled: z.array(count), languageVersion: count.optional() })
    .optional(),
});

const invoke = z.object({
  ...schemas.invokeFields,
  ...span,
  opening: count,
  isSummary: flag,
  statedUsage: schemas.statedUsage.optional(),
  outcome: z.enum([...schemas.outcome.options, "unfinished"]),
  ...result,
  errorUsage: schemas.errorUsage,
  byHook: flag,
  discarded: z.array(query).optional(),
});

const about = z.object({
  version: z.literal(EXTENSION_VERSION, { error: "a newer release wrote it; upgrade jaz-ts" }),
  models: z.array(schemas.model),
  foreign: z.object({ name: z.string(), version: z.string(), missing: z.array(z.string()).optional() }).optional(),
});

export const isOurs = (document: AtifDocument): boolean => document.extra?.[`${EXTENSION_KEY}_trace`] !== undefined;

function turnIn(step: AtifDocumentStep, index: number): TraceTurn {
  const { observed, ...rest } = parseWith(turn, step.extra?.[EXTENSION_KEY], `the ${EXTENSION_KEY} of turn ${index}`);
  const answer = rest.queries.findLast(({ reply, side }) => reply && !side)?.reply;
  if (answer) answer.text = step.message;
  const [first] = step.tool_calls ?? [];
  const code: unknown = first?.function_name === RUN_CODE ? Object(first.arguments).code : undefined;
  return withoutUndefined({
    index,
    ...rest,
    reply: answer?.text,
    reasoning: step.reasoning_content ?? undefined,
    code: typeof code === "string" ? code : undefined,
    observation: observed ? (resultsOf(step)[0]?.content ?? "") : undefined,
    children: [],
  });
}

/** Reads what `toAtif` wrote back into the trace that it was made from. */
export function readOwn(top: AtifDocument): Omit<Trace, "usage"> {
  const { version, ...known } = parseWith(about, top.extra?.[`${EXTENSION_KEY}_trace`], `extra.${EXTENSION_KEY}_trace`);
  const roots: TraceInvoke[] = [];
  const tops = top.extra?.[EXTENSION_KEY] ? [top] : (top.subagent_trajectories ?? []).map(parseDocument);
  const queue = tops.map((document) => ({ document, into: roots }));
  for (const { document, into } of queue) {
    const facts = parseWith(invoke, document.extra?.[EXTENSION_KEY], `extra.${EXTENSION_KEY}`);
    const opening = document.steps.slice(0, facts.opening).map(({ source, message, extra }) => {
      const role = source === "agent" ? "assistant" : source;
      return parseWith(
        schemas.message,
        withoutUndefined({ role, content: message, imageDigests: extra?.image_digests }),
      );
    });
    const embedded = new Map(document.subagent_trajectories?.map(parseDocument).map((one) => [one.trajectory_id, one]));
    const turns = document.steps
      .filter((step) => step.extra?.[EXTENSION_KEY])
      .map((step, index) => {
        const read = turnIn(step, index);
        for (const { trajectory_id: id } of referencesIn(step)) {
          const child = embedded.get(id);
          if (!child || !embedded.delete(id)) throw new Error(`turn ${index} refers to a trajectory that is not there`);
          queue.push({ document: child, into: read.children });
        }
        return read;
      });
    into.push({ ...facts, id: document.trajectory_id ?? "", opening, turns, usage: noUsage(), totalUsage: noUsage() });
  }
  return { ...known, roots };
}
