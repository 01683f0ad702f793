// Writes the request that begins a message. It extends the request before it, so that providers' caches hold.
import type { AgentState } from "../core/agent-state.js";
import { fingerprint } from "../core/identity.js";
import type { Message } from "../core/model.js";
import type { Brief, Protocol, VariablePreview } from "../core/protocol.js";
import { withNotice } from "../hooks/notices.js";
import { element } from "../protocol/markup.js";
import type { InputPreviews } from "./format.js";

const CONVERSATION =
  "This is a conversation. Each <user_message> is a task from the user, and the value that you return is your answer " +
  "to it. Your variables and functions last from one message to the next.";

/** A longer preview of data that has changed is not shown again, or a growing table would fill the transcript. */
const MAX_REPEATED_CHARS = 2_000;

export const userMessage = (text: string): string => element("user_message", text);

interface RequestParts {
  readonly text: string;
  readonly instructions: string | undefined;
  /** The inputs that came with this message, which are shown in any case. */
  readonly ownInputs: readonly string[];
  readonly previews: InputPreviews;
}

function withInstructions(written: readonly Message[], instructions: string | undefined): Message[] {
  const system = written[0]?.role === "system" ? written[0] : undefined;
  const content = [system?.content, CONVERSATION, instructions].filter(Boolean).join("\n\n");
  return [{ role: "system", content }, ...written.slice(system ? 1 : 0)];
}

/**
 * Has the protocol write a whole opening. Returns that, each input's preview, and the usual text at the opening's end.
 */
async function openWhole(brief: Brief, protocol: Protocol) {
  const [shown, wording] = [new Map<string, VariablePreview>(), {} as Record<string, string>];
  const markPreview = (preview: VariablePreview) => {
    shown.set(preview.name, preview);
    brief.markPreview?.(preview);
  };
  const markWording = (sections: Readonly<Record<string, string>>) => {
    Object.assign(wording, sections);
    brief.markWording?.(sections);
  };
  const whole = await protocol.open({ ...brief, markPreview, markWording });
  return { whole, shown, ending: `${wording.returns}\n\n${wording.request}` };
}

/**
 * Builds the request, which uses up `state.notes`. Returns its messages, and the previews that the model has then seen.
 */
export async function firstRequest(brief: Brief, protocol: Protocol, state: AgentState, parts: RequestParts) {
  const { whole, shown, ending } = await openWhole(brief, protocol);
  const [startTag = "", endTag = ""] = userMessage("\0").split("\0");
  brief.markWording?.({ conversation: CONVERSATION, startTag, endTag });
  const [system, ...opening] = withInstructions(whole, parts.instructions) as [Message, ...Message[]];
  const previews: InputPreviews = brief.inputs.map(({ name }) => [name, fingerprint(shown.get(name)?.text)]);
  const earlier = state.transcript.messages.slice(1);
  const notes = state.notes.splice(0);
  let last = opening.at(-1)?.role === "user" ? opening.pop() : undefined;

  if (earlier.length > 0) {
    const [before, now] = [new Map(parts.previews), new Map(previews)];
    const changed = brief.inputs.filter(
      ({ name }) => before.get(name) !== now.get(name) || parts.ownInputs.includes(name),
    );
    const isLongRepeat = (name: string) => {
      const { text = "", functions } = shown.get(name) ?? {};
      return (
        before.has(name) && !parts.ownInputs.includes(name) && text.length > MAX_REPEATED_CHARS && !functions?.size
      );
    };
    const saved = state.continuation?.from.variables;
    const own = [...(saved?.names ?? []), ...(saved?.lost.map(({ name }) => name) ?? [])];
    const note = (what: string, names: readonly string[]) =>
      names.length > 0 && notes.push(`${what}: ${names.join(", ")}.`);
    note("These inputs have changed", changed.map(({ name }) => name).filter(isLongRepeat));
    note(
      "These are no longer inputs",
      [...before.keys()].filter((name) => !now.has(name) && !own.includes(name)),
    );
    note(
      "You had assigned to these, and they are the inputs again",
      saved?.replaced.filter((name) => now.has(name) && !parts.ownInputs.includes(name)) ?? [],
    );
    const inputs = changed.filter(({ name }) => !isLongRepeat(name));
    // A preview can depend on the inputs before it, so this one may differ from the one that a replay compares.
    const markPreview = ({ name, text }: VariablePreview) =>
      text !== shown.get(name)?.text && brief.markWording?.({ [`input ${name}`]: text });
    last = (await protocol.open({ ...brief, inputs, scope: [], isFollowUp: true, markPreview })).at(-1);
  }
  const written = last?.content ?? "";
  // The inputs come before the user's words, so that new conversations share a prefix that providers can cache.
  const end = earlier.length === 0 && written.endsWith(ending) ? written.length - ending.length : 0;
  const noted = notes.map((note) => `[${note}]`).join("\n\n");
  // The transcript ends with our report on how the last message ended, and this message is appended to that.
  const report = earlier.at(-1)?.role === "user" ? (earlier.at(-1) as Message).content : "";
  brief.markWording?.({ report, noted });
  const pieces = [written.slice(0, end).trimEnd(), noted, userMessage(parts.text), written.slice(end)];
  const content = pieces.filter(Boolean).join("\n\n");
  const messages = [...withNotice([system, ...(earlier.length > 0 ? earlier : opening)], content)];
  const joined = messages.pop() as Message;
  const images = [...(joined.images ?? []), ...(last?.images ?? [])];
  return { messages: [...messages, images.length > 0 ? { ...joined, images } : joined], previews };
}
