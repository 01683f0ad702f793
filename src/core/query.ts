import { randomUUID } from "node:crypto";
import { ContextOverflowError, ModelError, toError, UsageError } from "../values/errors.js";
import { sleep } from "../values/real-time.js";
import type { Checkpoint } from "./checkpoint.js";
import { complete, emit, hookFailed, type SpanContext, send, withExit } from "./dispatch.js";
import { isMessageList } from "./effects.js";
import type { InstalledHook } from "./frame.js";
import type { Effects, FieldsOf, Hook, TextEvent } from "./hook.js";
import { type CallCharge, chargeOf, costOf, type Message, type ModelReply } from "./model.js";
import { acquirePermits } from "./permits.js";
import { retrySchedule } from "./retry.js";
import { charsIn, freezeMessages, tallyOf } from "./transcript.js";
import { sumUsage, usageOfCall } from "./usage.js";

/** The messages of an invoke or a side call. Edits that hooks make to `messages` last. */
export interface TranscriptState {
  messages: readonly Message[];
  readonly opening: number;
  readonly side: boolean;
  /** The lowest ceiling that a hook put on the latest reply. */
  ceiling?: number;
  /** The `rules` of the latest reply as it was supplied, since a hook that replaces it may leave them out. */
  rules?: number;
  /** What hooks have marked as their wording in the latest turn. */
  wording?: string[];
  /** In a conversation, the user's words that are being answered. */
  readonly message?: string | undefined;
  /** Saves the agent, with these messages as its transcript. */
  checkpoint?(messages: readonly Message[]): Promise<Checkpoint>;
}

interface QueryAttempt {
  readonly number: number;
  /** Why the attempt before it failed. */
  readonly error?: Error;
  /** After an overflow: the size that did not fit. */
  readonly tooLong?: number;
  /** What was sent, once the model has been called. */
  sent?: readonly Message[];
  /** What would have been sent, if a hook supplied an error. */
  refused?: readonly Message[];
}

type HookView = readonly [InstalledHook, NonNullable<Effects<"queryEnter">["view"]>];

const MAX_OVERFLOWS = 8;

/** Makes one model call, retrying as the retry policy allows. */
export async function query(span: SpanContext, state: TranscriptState): Promise<ModelReply> {
  const { frame, lifetime } = span;
  const { model } = frame;
  const waitAfter = retrySchedule(frame.settings.retry);
  const editable = frame.hooks.some(({ hook }) => hook.queryEnter && !span.skipped.includes(hook));
  let overflows = 0;
  // Hooks edit the messages again if the turn is restored, so a checkpoint has none of this turn's edits.
  const checkpoint = state.checkpoint?.bind(state, state.messages);
  if (!state.side) state.wording = [];
  for (let attempt: QueryAttempt = { number: 0 }; ; ) {
    try {
      return await querySpan(span, state, attempt, checkpoint);
    } catch (thrown) {
      const error = toError(thrown);
      const asked = attempt.sent ?? attempt.refused;
      if (lifetime.ended || !asked) throw error;
      // An overflow clears only if a hook shortens the messages, so hooks get the chance.
      const shorten = error instanceof ContextOverflowError && editable && overflows++ < MAX_OVERFLOWS;
      const waitMs = shorten ? 0 : attempt.sent && waitAfter(error);
      if (waitMs === undefined) throw error;
      attempt = { number: attempt.number + 1, error, tooLong: shorten ? charsIn(asked) : undefined };
      await emit(span, "queryRetry", () => ({
        attempt: attempt.number,
        side: state.side,
        model,
        error,
        waitMs,
      }));
      await lifetime.race(sleep(waitMs, lifetime.signal));
    }
  }
}

function querySpan(
  span: SpanContext,
  state: TranscriptState,
  attempt: QueryAttempt,
  checkpoint: FieldsOf<"queryEnter">["checkpoint"],
): Promise<ModelReply> {
  const { side, opening, wording = [] } = state;
  const facts = { queryId: randomUUID(), attempt: attempt.number, side, model: span.frame.model };
  let original: ModelReply | undefined;
  const ending = () => ({ sent: attempt.sent !== undefined, original, ...facts });

  return withExit(span, "queryExit", ending, async () => {
    const views: HookView[] = [];
    let inputWindow: number | undefined;
    const { mayDefer } = span.frame;
    const proposal = (hook: Hook) => ({
      transcript: state.messages,
      opening,
      history: span.frame.hasHistory,
      recursion: span.frame.hasRecursion,
      error: attempt.error,
      inputWindow,
      callIdSeed: span.frame.callIdSeed,
      earlierTurns: span.frame.earlierTurns,
      message: state.message,
      mayDefer,
      checkpoint,
      markWording: (text: string) => void wording.push(String(text)),
      query: (messages: readonly Message[]) => sideQuery(span, hook, messages, wording),
      ...facts,
    });
    await emit(span, "queryEnter", proposal, ({ transcript, view, inputWindow: window, callIdSeed }, installed) => {
      if (callIdSeed !== undefined && span.frame.turn === 0) span.frame.callIdSeed = callIdSeed;
      inputWindow = window ?? inputWindow;
      if (transcript) state.messages = freezeMessages(transcript);
      if (view) views.push([installed, view]);
    });
    const messages = views.reduce(applyView, state.messages);
    if (attempt.tooLong !== undefined && charsIn(messages) >= attempt.tooLong) throw attempt.error;

    let maxOutputTokens: number | undefined;
    let settle: (outcome: Awaited<FieldsOf<"querySend">["settled"]>) => void = () => {};
    const settled: FieldsOf<"querySend">["settled"] = new Promise((resolve) => {
      settle = resolve;
    });
    const committed = () => ({
      messages,
      transcript: state.messages,
      maxOutputTokens,
      wording,
      settled,
      ...facts,
    });
    const apply = ({ maxOutputTokens: ceiling }: Effects<"querySend">) => {
      if (ceiling !== undefined) maxOutputTokens = Math.min(ceiling, maxOutputTokens ?? ceiling);
    };
    // All permits are acquired where the first hook with a gate stands, so that later hooks see their ceilings.
    const firstGate = span.frame.hooks.find(({ hook }) => hook.queryGate && !span.skipped.includes(hook))?.hook;
    const before = (hook: Hook) =>
      hook === firstGate ? acquirePermits(span, () => ({ supplied: false, ...committed() }), apply) : undefined;
    const commit = () => {
      // Only a journal could report the call again. Without one, keeping its id would waste memory.
      if (!span.frame.hooks.some(({ hook }) => hook.isJournal)) return;
      for (const { counted } of span.frame.budgets) counted.add(facts.queryId);
    };
    let supplied: ModelReply | Error | undefined;
    let isReplayed = false;
    let wantsTokens = false;
    const applyStage = (effects: Effects<"querySend">, { hook }: InstalledHook) => {
      isReplayed ||= hook.isJournal === true && effects.supply !== undefined;
      wantsTokens ||= effects.wantsTokens === true;
      apply(effects);
    };
    const count = (charge: CallCharge | undefined) => {
      const used = usageOfCall(attempt.sent !== undefined || isReplayed, charge);
      span.frame.usage = sumUsage(span.frame.usage, { ...used, turns: Number(original !== undefined && !side) });
    };
    try {
      supplied = await send(span, "query", committed, { apply: applyStage, before, commit });
      if (supplied instanceof Error) {
        attempt.refused = messages;
        throw supplied;
      }
      state.ceiling = maxOutputTokens;
      original = supplied ?? (await callModel(span, attempt, { messages, maxOutputTokens, wantsTokens, side }));
      state.rules = original.rules;
      count(original);
      settle({ sent: attempt.sent !== undefined, reply: original });
    } catch (error) {
      count(chargeOf(toError(error)));
      settle({ sent: attempt.sent !== undefined, error: toError(error) });
      throw error;
    }
    // Lets budgets and journals record the reply before any Complete handler runs.
    await settled;
    return complete(span, "query", { result: original, supplied: supplied !== undefined, ...facts });
  });
}

async function sideQuery(
  span: SpanContext,
  hook: Hook,
  messages: readonly Message[],
  wording: string[],
): Promise<ModelReply> {
  if (!isMessageList(messages)) throw new UsageError("event.query takes a list of { role, content }.");
  const state = { messages: freezeMessages(messages), opening: messages.length, side: true, wording };
  const reply = query({ ...span, skipped: [...span.skipped, hook] }, state);
  span.frame.pending.add(reply);
  return reply;
}

function applyView(messages: readonly Message[], [installed, view]: HookView): readonly Message[] {
  try {
    const viewed = view(messages);
    if (!isMessageList(viewed)) throw new Error("it must give a list of { role, content }");
    return freezeMessages(viewed);
  } catch (error) {
    const failure = hookFailed(installed, "its view", error);
    if (failure) throw failure;
    return messages;
  }
}

interface PreparedQuery {
  readonly messages: readonly Message[];
  readonly maxOutputTokens: number | undefined;
  readonly wantsTokens: boolean;
  readonly side: boolean;
}

async function callModel(
  span: SpanContext,
  attempt: QueryAttempt,
  { messages, maxOutputTokens, wantsTokens, side }: PreparedQuery,
): Promise<ModelReply> {
  const { frame, lifetime } = span;
  const { id: invokeId, depth, turn, model } = frame;
  const watchers = side ? [] : frame.hooks.filter(({ hook }) => hook.onText);
  let streamed = false;
  const onText = (delta: string) => {
    if (lifetime.ended) return;
    streamed = true;
    streamText(watchers, Object.freeze({ type: "text", invokeId, attempt: attempt.number, delta }));
  };
  lifetime.check();
  if (!model.vision && tallyOf(messages).images > 0) {
    throw new UsageError(`${model.id} reads only text and an input holds an image; choose a model with vision.`);
  }
  attempt.sent = messages;
  const request = {
    messages,
    invokeId,
    depth,
    turn,
    maxOutputTokens,
    ...(wantsTokens && { wantsTokens }),
    onText: watchers.length ? onText : undefined,
    get signal() {
      return lifetime.signal;
    },
  };
  const reply = await lifetime.race(model.complete(request));
  const text = reply?.text ?? "";
  if (typeof reply !== "object" || reply === null || typeof text !== "string") {
    throw new ModelError(`The complete method of ${model.id} must give an object such as { text: "return 1" }.`);
  }
  if (!streamed && text) onText(text);
  return Object.freeze({ ...reply, text, costUsd: reply.costUsd ?? (reply.usage && costOf(reply.usage, model.price)) });
}

function streamText(watchers: readonly InstalledHook[], event: TextEvent): void {
  for (const installed of watchers) {
    const fail = (error: unknown) => hookFailed(installed, "onText", error);
    try {
      const answer: unknown = installed.hook.onText?.(event);
      if (answer instanceof Promise) answer.catch(fail);
    } catch (error) {
      fail(error);
    }
  }
}
