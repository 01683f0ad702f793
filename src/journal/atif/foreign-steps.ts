import { isPlainObject } from "../../values/kinds.js";
import { storeResult, storeValue } from "../stored-values.js";
import type { TraceCall, TraceInvoke, TraceQuery, TraceTurn } from "../trace.js";
import { newTurn, withoutUndefined } from "../tree.js";
import { type AtifDocument, type AtifDocumentStep, type AtifReference, referencesIn, resultsOf } from "./document.js";

/** A time with no zone is read as UTC, so that a trace reads the same everywhere. */
function timeOf({ timestamp }: AtifDocumentStep): number | undefined {
  const time = Date.parse(/[T ][\d:.]+$/.test(timestamp ?? "") ? `${timestamp}Z` : (timestamp ?? ""));
  return Number.isNaN(time) ? undefined : time;
}

function queryIn(step: AtifDocumentStep, id: string, { agent }: AtifDocument): TraceQuery {
  const { prompt_tokens: input, completion_tokens: output, cached_tokens: cached, cost_usd: cost } = step.metrics ?? {};
  const usage = withoutUndefined({
    inputTokens: input ?? 0,
    outputTokens: output ?? 0,
    cachedTokens: cached ?? undefined,
  });
  const counted = typeof (input ?? output) === "number";
  const reply = withoutUndefined({
    text: step.message,
    usage: counted ? usage : undefined,
    costUsd: cost ?? undefined,
  });
  return withoutUndefined({
    id,
    model: step.model_name ?? agent.model_name ?? "unknown",
    end: timeOf(step),
    sent: true,
    reply,
  });
}

function callsIn(step: AtifDocumentStep): TraceCall[] {
  const contents = new Map(resultsOf(step).map(({ source_call_id: id, content }) => [id, content]));
  return (step.tool_calls ?? []).map(({ tool_call_id: callId, function_name: name, arguments: given }) => {
    const content = contents.get(callId);
    const value = typeof content === "string" ? storeResult(content) : undefined;
    const outcome = step.observation ? "return" : "unfinished";
    return withoutUndefined({
      callId,
      name,
      argument: storeValue(given),
      idempotent: false,
      started: true,
      outcome,
      value,
    });
  });
}

function addObservation(turn: TraceTurn, texts: readonly (string | null | undefined)[]): void {
  const parts = [turn.observation, ...texts].filter((text) => typeof text === "string" && text !== "");
  if (parts.length > 0) turn.output = turn.observation = parts.join("\n");
}

/** Adds another agent's steps to an invoke, one turn for each reply. Returns the sub-agents that they refer to. */
export function addSteps(invoke: TraceInvoke, document: AtifDocument): { reference: AtifReference; turn: number }[] {
  const { turns, opening } = invoke;
  return document.steps.flatMap((step) => {
    const { source, message, is_copied_context: copied } = step;
    const time = timeOf(step);
    const replies = source === "agent" && !copied && step.llm_call_count !== 0;
    if (replies) {
      const query = queryIn(step, `${invoke.id}/${turns.length}`, document);
      const facts = { start: invoke.end ?? time, reply: message, reasoning: step.reasoning_content ?? undefined };
      turns.push({ ...newTurn(turns.length), ...withoutUndefined(facts), queries: [query], ending: "continue" });
    }
    const turn = turns.at(-1);
    const contents = resultsOf(step).map(({ content }) => content);
    if (!turn) {
      const content = [message, ...contents].filter(Boolean).join("\n");
      opening.push({ role: source === "agent" ? "assistant" : source, content });
    } else if (!copied) {
      for (const call of callsIn(step)) turn.calls.push(call);
      addObservation(turn, [replies ? undefined : message, ...contents]);
    }
    if (time !== undefined) {
      Object.assign(invoke, { start: invoke.start ?? time, end: time });
      if (turn) turn.end = time;
    }
    return referencesIn(step).map((reference) => ({ reference, turn: turns.length - 1 }));
  });
}

const textIn = (data: unknown, name: string) =>
  isPlainObject(data) && typeof data[name] === "string" ? data[name] : "";

/** ATIF has no field for code, inputs or a result. The Python JAZ has them in `extra`, and replies with code alone. */
export function addPythonJaz(invoke: TraceInvoke, extra: Record<string, unknown>): void {
  const previewOf = (value: unknown) => textIn(value, "repr_prefix_10000");
  const listed = (values: unknown, scope: boolean) =>
    Object.entries(isPlainObject(values) ? values : {}).map(([name, value]) => ({
      name,
      preview: previewOf(value),
      scope,
    }));
  invoke.language = "Python";
  invoke.inputs = [...listed(extra.inputs, false), ...listed(extra.scope, true)];
  for (const turn of invoke.turns) turn.code = turn.reply;
  const name = textIn(extra, "result_exception_type");
  const message = textIn(extra, "result_exception");
  const error = { name, message: message.startsWith(`${name}: `) ? message.slice(name.length + 2) : message };
  const last = invoke.turns.at(-1) ?? {};
  if (extra.result_type === "Return") {
    const value = { preview: previewOf(extra.result_value) };
    Object.assign(invoke, { outcome: "return", value });
    Object.assign(last, { ending: "return", value });
  } else if (extra.result_type === "Raise") {
    Object.assign(invoke, { outcome: "throw", error });
    Object.assign(last, { ending: "throw", error });
  } else if (name) Object.assign(invoke, { outcome: "failed", error });
}
