import { errorText } from "../../hooks/format.js";
import { type AtifResult, type AtifStep, EXTENSION_KEY, RUN_CODE } from "../../journal/atif/format.js";
import { messagesAddedBy } from "../../journal/patch.js";
import { decode } from "../../journal/stored-values.js";
import type { TraceCall, TraceInvoke, TraceMessage, TraceQuery, TraceTurn, TraceValue } from "../../journal/trace.js";
import { UNKNOWN_MODEL, withoutUndefined } from "../../journal/tree.js";
import { isPlainObject } from "../../values/kinds.js";

export type UnnumberedStep = Omit<AtifStep, "step_id">;

export const modelNameOf = (model: string | undefined) => (model === UNKNOWN_MODEL ? undefined : model);

/** ISO 8601 has four digits for the year. */
const timestampOf = (time: number | undefined): string | undefined =>
  time !== undefined && time >= 0 && time < 2.5e14 ? new Date(time).toISOString() : undefined;

/** The value itself if JSON can hold it, and otherwise its preview. */
export function jsonOf({ encoded, preview }: TraceValue): unknown {
  const seen = new Set<unknown>();
  function exact(this: Record<string, unknown>, key: string): unknown {
    const value = this[key];
    const simple =
      value === null || ["string", "boolean", "undefined"].includes(typeof value) || Number.isFinite(value);
    // A repeated object counts as not JSON, because expanding shared references can grow exponentially.
    const nested = (isPlainObject(value) || Array.isArray(value)) && !seen.has(value) && seen.add(value);
    if (!simple && !nested) throw new Error("It is not JSON.");
    return value;
  }
  try {
    return encoded === undefined ? preview : JSON.parse(JSON.stringify(decode(encoded), exact));
  } catch {
    return preview;
  }
}

function textOf(value: TraceValue): string {
  const json = jsonOf(value);
  return typeof json === "string" ? json : JSON.stringify(json);
}

/** Gives the text now, or an object that makes it when it is written as JSON. */
export type TextMaker = (make: () => string) => string;

function callsOf({ index, calls }: TraceTurn, makeText: TextMaker) {
  const idOf = (at: number) => `turn-${index}-call-${at}`;
  const argumentsOf = ({ argument }: TraceCall) => {
    const json = jsonOf(argument);
    return isPlainObject(json) ? json : argument.preview === "undefined" ? {} : { argument: json };
  };
  return {
    made: calls.map((call, at) => ({ tool_call_id: idOf(at), function_name: call.name, arguments: argumentsOf(call) })),
    results: calls.flatMap(({ error, value }, at): AtifResult[] => {
      const content = error ? errorText(error) : value && makeText(() => textOf(value));
      return content === undefined ? [] : [{ source_call_id: idOf(at), content }];
    }),
  };
}

/** What the model was told, or for a last turn what it would have been told. */
function outcomeOf({ observation, output, error, value, ending }: TraceTurn): string | undefined {
  if (observation !== undefined) return observation;
  const end = error ? errorText(error) : ending === "return" && value ? `Returned ${value.preview}` : "";
  return [output.trimEnd(), end].filter(Boolean).join("\n") || undefined;
}

function metricsOf({ reply }: TraceQuery): UnnumberedStep["metrics"] {
  const { inputTokens, outputTokens, cachedTokens, cacheWriteTokens, reasoningTokens } = reply?.usage ?? {};
  const whole = (count: number | undefined) => (count === undefined ? undefined : Math.round(count));
  const extra = withoutUndefined({ cache_write_tokens: cacheWriteTokens, reasoning_tokens: reasoningTokens });
  const metrics = withoutUndefined({
    prompt_tokens: whole(inputTokens),
    completion_tokens: whole(outputTokens),
    cached_tokens: whole(cachedTokens),
    cost_usd: reply?.costUsd,
    extra: Object.keys(extra).length > 0 ? extra : undefined,
  });
  return Object.keys(metrics).length > 0 ? metrics : undefined;
}

/** The fields of a turn that ATIF has no place for, which go in the step's `extra`. */
function extensionOf(turn: TraceTurn, answer?: TraceQuery) {
  const { reply, reasoning, code, observation, children, queries, ...rest } = turn;
  const textless = (query: TraceQuery) =>
    query === answer ? { ...query, reply: { ...query.reply, text: "" } } : query;
  return { ...rest, queries: queries.map(textless), observed: observation !== undefined };
}

function editStep({ edit, start }: TraceQuery, { queries }: TraceTurn, foreign: boolean): UnnumberedStep[] {
  if (!edit) return [];
  const added = messagesAddedBy(edit);
  const type = queries.some(({ side }) => side) ? "compaction" : added.length > 0 ? "injection" : "pruning";
  const boundary = added.length === edit.length ? "replace" : type === "injection" ? "append" : "truncate";
  return [
    {
      timestamp: timestampOf(start),
      source: "system",
      message: foreign ? "The context was edited." : "A hook edited the transcript.",
      observation: { results: added.map(({ content }) => ({ content })) },
      extra: { context_management: { type, boundary } },
    },
  ];
}

const messageStep = ({ role, content, imageDigests }: TraceMessage, time: number | undefined): UnnumberedStep => ({
  timestamp: timestampOf(time),
  ...(role === "assistant" ? { source: "agent", is_copied_context: true } : { source: role }),
  message: content,
  extra: imageDigests && { image_digests: imageDigests },
});

export interface StepOptions {
  readonly foreign: boolean;
  readonly makeText: TextMaker;
}

/** One step for the model's reply, and a second, with no model call, for the tools that its code called. */
function turnSteps(turn: TraceTurn, { foreign, makeText }: StepOptions): UnnumberedStep[] {
  const { index, reply, code, children } = turn;
  const answer = turn.queries.findLast((query) => query.reply && !query.side);
  const codeId = code === undefined ? undefined : `turn-${index}`;
  const references = children.length > 0 ? children.map(({ id }) => ({ trajectory_id: id })) : undefined;
  const result = withoutUndefined({
    source_call_id: codeId,
    content: outcomeOf(turn),
    subagent_trajectory_ref: references,
  });
  const calls = callsOf(turn, makeText);
  // In another agent's trace, it was the model that made the calls.
  const own = foreign && answer ? calls : { made: [], results: [] };
  const made = [
    ...(codeId ? [{ tool_call_id: codeId, function_name: RUN_CODE, arguments: { code } }] : []),
    ...own.made,
  ];
  const results = [...(Object.keys(result).length > 0 ? [result] : []), ...own.results];
  const common = {
    timestamp: timestampOf(answer?.end ?? turn.start),
    observation: results.length > 0 ? { results } : undefined,
    extra: { [EXTENSION_KEY]: extensionOf(turn, answer) },
  };
  const failure = turn.queries.at(-1)?.error;
  const main: UnnumberedStep = answer
    ? {
        source: "agent",
        model_name: answer.reply?.program ? undefined : modelNameOf(answer.model),
        message: reply ?? "",
        reasoning_content: answer.sent ? turn.reasoning : undefined,
        tool_calls: made.length > 0 ? made : undefined,
        metrics: answer.sent ? metricsOf(answer) : undefined,
        llm_call_count: answer.count ?? Number(answer.sent),
        ...common,
      }
    : { source: "system", message: failure ? errorText(failure) : "The model did not reply.", ...common };
  const dispatch: UnnumberedStep = {
    timestamp: timestampOf(turn.calls[0]?.start),
    source: "agent",
    message: "",
    tool_calls: calls.made,
    observation: { results: calls.results },
    llm_call_count: 0,
  };
  return [
    ...(answer ? editStep(answer, turn, foreign) : []),
    main,
    ...(calls.made.length > own.made.length ? [dispatch] : []),
    ...messagesAddedBy(turn.nextTranscript).map((message) => messageStep(message, turn.end)),
  ];
}

export const stepsOf = ({ opening, turns, start }: TraceInvoke, options: StepOptions): UnnumberedStep[] => [
  ...opening.map((message) => messageStep(message, start)),
  ...turns.flatMap((turn) => turnSteps(turn, options)),
];
