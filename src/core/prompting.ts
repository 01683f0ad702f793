import { callBack, eventAt, spanContextOf } from "./dispatch.js";
import type { Frame } from "./frame.js";
import type { PromptEffects, PromptEvent } from "./hook.js";
import type { Message } from "./model.js";
import type { Brief, VariablePreview } from "./protocol.js";
import { freezeMessages } from "./transcript.js";

export const hearsPrompts = ({ hooks }: Frame): boolean => hooks.some(({ hook }) => hook.onPrompt);

/** Shows hooks what the protocol wrote, and gives that as they left it. */
export async function offerPrompt(frame: Frame, { messages, parts }: Pick<PromptEvent, "messages" | "parts">) {
  const site = spanContextOf(frame);
  const offer: { messages: readonly Message[]; callIdSeed?: string } = { messages: freezeMessages(messages) };
  for (const installed of frame.hooks.toReversed()) {
    if (!installed.hook.onPrompt) continue;
    site.lifetime.check();
    const event = eventAt(site, "prompt", { messages: offer.messages, parts }) as PromptEvent;
    const effects = await callBack<PromptEffects>(site, installed, "onPrompt", () => installed.hook.onPrompt?.(event));
    if (effects?.messages) offer.messages = freezeMessages(effects.messages);
    offer.callIdSeed = effects?.callIdSeed ?? offer.callIdSeed;
  }
  site.lifetime.check();
  return offer;
}

/** Has the protocol write the opening messages, and settles the invoke's `path`, which may depend on them. */
export async function openTranscript(frame: Frame, facts: Brief) {
  const { parent, parentTurn, key, lifetime } = frame;
  const parts = { wording: {}, previews: [] as VariablePreview[], returns: facts.returns };
  const marks = hearsPrompts(frame) && {
    markWording: (sections: object) => void Object.assign(parts.wording, sections),
    markPreview: (preview: VariablePreview) => void parts.previews.push(preview),
  };
  const brief: Brief = marks ? { ...facts, ...marks } : facts;
  const written = await lifetime.race(frame.protocol.open(brief));
  // A protocol of the caller's may have taken the REPL's sections without letting it mark them.
  if (marks && Object.keys(parts.wording).length === 0) frame.repl.describe(brief);
  const { messages: opening, callIdSeed }: PromptEffects & { messages: readonly Message[] } = marks
    ? await offerPrompt(frame, { messages: written, parts })
    : { messages: written };
  // Two roots with one prompt may work for two customers, so only a key makes them the same run.
  const place = [parent?.path, parentTurn, key ?? (parent ? opening : frame.id), frame.callId ?? frame.initiator];
  frame.path = callIdSeed ?? (parent ?? frame).occurrences.idFor(place);
  return { brief, opening };
}
