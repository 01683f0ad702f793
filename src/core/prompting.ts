import type { Continuation } from "./agent-state.js";
import { eventAt, runHookCallback, spanContextOf } from "./dispatch.js";
import type { Frame } from "./frame.js";
import type { PromptEffects, PromptEvent } from "./hook.js";
import type { Message } from "./model.js";
import type { Brief, VariablePreview } from "./protocol.js";
import { freezeMessages } from "./transcript.js";

export const hasPromptHooks = ({ hooks }: Frame): boolean => hooks.some(({ hook }) => hook.onPrompt);

/** Passes the messages that the protocol wrote through the `onPrompt` handlers, and returns the result. */
export async function emitPrompt(frame: Frame, { messages, parts }: Pick<PromptEvent, "messages" | "parts">) {
  const span = spanContextOf(frame);
  const combined: PromptEffects & { messages: readonly Message[] } = { messages: freezeMessages(messages) };
  for (const installed of frame.hooks.toReversed()) {
    if (!installed.hook.onPrompt) continue;
    span.lifetime.check();
    const event = eventAt(span, "prompt", { messages: combined.messages, parts }) as PromptEvent;
    const effects = await runHookCallback<PromptEffects>(span, installed, "onPrompt", () =>
      installed.hook.onPrompt?.(event),
    );
    if (effects?.messages) combined.messages = freezeMessages(effects.messages);
    combined.callIdSeed = effects?.callIdSeed ?? combined.callIdSeed;
    combined.restore = effects?.restore ?? combined.restore;
  }
  span.lifetime.check();
  return combined;
}

/** Has the protocol write the opening messages, and sets the invoke's `callIdSeed`, which may depend on them. */
export async function openTranscript(frame: Frame, facts: Brief, continuation: Continuation | undefined) {
  const { parent, parentTurn, lifetime } = frame;
  const key = frame.isAgentKey ? undefined : frame.key;
  const parts = { wording: {}, previews: [] as VariablePreview[], returns: facts.returns };
  const marks = hasPromptHooks(frame) && {
    markWording: (sections: object) => void Object.assign(parts.wording, sections),
    markPreview: (preview: VariablePreview) => void parts.previews.push(preview),
  };
  const brief: Brief = marks ? { ...facts, ...marks } : facts;
  const written = await lifetime.race(continuation?.open(brief, frame.protocol) ?? frame.protocol.open(brief));
  // A custom protocol may not have passed `markWording` on to the REPL, so the REPL is asked again here.
  if (marks && Object.keys(parts.wording).length === 0) frame.repl.describe(brief);
  const {
    messages: opening,
    callIdSeed,
    restore,
  }: PromptEffects & { messages: readonly Message[] } = marks
    ? await emitPrompt(frame, { messages: written, parts })
    : { messages: written };
  // Two roots with one prompt may work for two customers, so only a key makes them the same run.
  const startedIn = parent && parent.earlierTurns + (parentTurn ?? 0);
  const seedParts = [
    parent?.callIdSeed,
    startedIn,
    key ?? (parent ? opening : frame.id),
    frame.callId ?? frame.initiator,
  ];
  frame.callIdSeed = callIdSeed ?? (parent ?? frame).occurrences.idFor(seedParts);
  return { brief, opening, restore };
}
