import { lengthOfPatch } from "../patch.js";
import { storeResult, storeValue } from "../stored-values.js";
import type { TraceCall, TraceInvoke, TraceMessage, TraceQuery, TraceTurn } from "../trace.js";
import { newTurn, UNKNOWN_MODEL, withoutUndefined } from "../tree.js";
import { type AtifDocument, type AtifDocumentStep, type AtifReference, referencesIn, resultsOf } from "./document.js";
import { editsIn, isObservation, type MessageEdit, patchesFor } from "./python-jaz.js";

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
    model: step.model_name ?? agent.model_name ?? UNKNOWN_MODEL,
    count: Number(step.llm_call_count) > 1 ? Math.round(Number(step.llm_call_count)) : undefined,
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
    // Some writers give one result for all of a step's calls, and name none of them.
    const isAnswered = contents.has(callId) || contents.has(undefined) || contents.has(null);
    const outcome = isAnswered ? "return" : "unfinished";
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

const contentsOf = (step: AtifDocumentStep) => resultsOf(step).map(({ content }) => content);

const stepMessage = ({ source }: AtifDocumentStep, texts: readonly (string | null | undefined)[]): TraceMessage => ({
  role: source === "agent" ? "assistant" : source,
  content: texts.filter(Boolean).join("\n"),
});

/** A step that is no part of a turn. An agent's tool calls are written out, and their results follow it. */
function messagesIn(step: AtifDocumentStep): TraceMessage[] {
  if (step.source !== "agent") return [stepMessage(step, [step.message, ...contentsOf(step)])];
  const calls = step.tool_calls?.map((call) => `${call.function_name}(${JSON.stringify(call.arguments) ?? ""})`) ?? [];
  const results = contentsOf(step).filter(Boolean).join("\n");
  return [
    stepMessage(step, [step.message, ...calls]),
    ...(results ? [{ role: "user", content: results } as const] : []),
  ];
}

const isReply = ({ source, is_copied_context, llm_call_count }: AtifDocumentStep) =>
  source === "agent" && !is_copied_context && llm_call_count !== 0;

/** A continuation that begins with copied steps has restated all the context that it keeps. */
function restatesContext({ steps }: AtifDocument): boolean {
  return steps.find((step) => step.is_copied_context || isReply(step))?.is_copied_context === true;
}

const replacesContext = ({ extra }: AtifDocumentStep) => Object(extra?.context_management).boundary === "replace";

/** Adds another agent's steps to an invoke: a turn for each reply, and a message for each other step. */
export class StepReader {
  /** How many messages the transcript had at the latest reply. */
  #length = 0;
  /** The steps since that reply which are no result of it. */
  #later: TraceMessage[] = [];
  /** Set if the next reply sees these messages in place of all earlier ones. */
  #newContext: TraceMessage[] | undefined;
  #edits: MessageEdit[] = [];

  constructor(private readonly invoke: TraceInvoke) {}

  /** Takes a trajectory, and then each of its continuations. Returns the sub-agents that the steps refer to. */
  add(document: AtifDocument): { reference: AtifReference; turn: number }[] {
    const { invoke } = this;
    const { total_prompt_tokens, total_completion_tokens, total_cost_usd } = document.final_metrics ?? {};
    const stated = withoutUndefined({
      inputTokens: total_prompt_tokens ?? undefined,
      outputTokens: total_completion_tokens ?? undefined,
      costUsd: total_cost_usd ?? undefined,
    });
    // The totals of a continuation include those of the files before it.
    if (Object.keys(stated).length > 0) invoke.statedUsage = stated;
    else delete invoke.statedUsage;
    if (invoke.turns.length > 0 && restatesContext(document)) this.#startNewContext([]);

    return document.steps.flatMap((step) => {
      this.#addStep(step, document);
      const [time, turn] = [timeOf(step), invoke.turns.at(-1)];
      if (time !== undefined) {
        Object.assign(invoke, { start: invoke.start ?? time, end: time });
        // The wait for a user's next message is no part of a turn.
        if (turn && (step.source === "agent" || isObservation(step, document))) turn.end = time;
      }
      return referencesIn(step).map((reference) => ({ reference, turn: invoke.turns.length - 1 }));
    });
  }

  /** Keeps the steps that follow the last reply. */
  finish(): void {
    this.#startNewContext([]);
    this.#endTurn();
  }

  #addStep(step: AtifDocumentStep, document: AtifDocument): void {
    if (isReply(step)) this.#beginTurn(step, document);
    const turn = this.invoke.turns.at(-1);
    this.#edits = editsIn(step) ?? this.#edits;
    if (!turn) this.invoke.opening.push(...messagesIn(step));
    else if (step.source === "agent" && !step.is_copied_context) {
      for (const call of callsIn(step)) turn.calls.push(call);
      addObservation(turn, contentsOf(step));
      if (!isReply(step) && step.message !== "") this.#later.push(stepMessage(step, [step.message]));
    } else if (turn.observation === undefined && isObservation(step, document)) {
      turn.output = turn.observation = step.message;
    } else if (replacesContext(step)) {
      this.#startNewContext([stepMessage(step, contentsOf(step))]);
      this.#later.push(stepMessage(step, [step.message]));
    } else (this.#newContext ?? this.#later).push(...messagesIn(step));
  }

  /** A context that no reply has seen is kept among the later steps. */
  #startNewContext(messages: TraceMessage[]): void {
    for (const message of this.#newContext ?? []) this.#later.push(message);
    this.#newContext = messages;
  }

  /** Returns how many messages the next turn begins with. */
  #endTurn(): number {
    const turn = this.invoke.turns.at(-1);
    if (!turn) return this.invoke.opening.length;
    const usual = this.#length + (turn.observation === undefined ? 1 : 2);
    if (this.#later.length > 0) turn.nextTranscript = [[0, usual], ...this.#later];
    return usual + this.#later.length;
  }

  #beginTurn(step: AtifDocumentStep, document: AtifDocument): void {
    const { id, turns, end } = this.invoke;
    const length = this.#endTurn();
    const { edit, view } = this.#newContext
      ? { edit: this.#newContext, view: undefined }
      : patchesFor(this.#edits, length);
    const query = withoutUndefined({ ...queryIn(step, `${id}/${turns.length}`, document), edit, view });
    const facts = { start: end ?? timeOf(step), reply: step.message, reasoning: step.reasoning_content ?? undefined };
    turns.push({ ...newTurn(turns.length), ...withoutUndefined(facts), queries: [query], ending: "continue" });
    this.#length = edit ? lengthOfPatch(edit) : length;
    [this.#later, this.#newContext, this.#edits] = [[], undefined, []];
  }
}
