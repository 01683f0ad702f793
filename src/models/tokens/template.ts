import { randomUUID } from "node:crypto";
import { Template } from "@huggingface/jinja";
import type { Message } from "../../core/model.js";
import { messageOf, UsageError } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import { wellFormed } from "../messages.js";
import type { ChatOptions } from "./options.js";
import { encodeContinuation, type Vocabulary } from "./vocabulary.js";

/** Converts messages to ids with a chat template and a tokenizer. Each result ends where the model is to write. */
export interface ChatFormat {
  opening(messages: readonly Message[]): number[];
  /** The ids between the reply at `messages[at]`, which was sampled as `sampledIds`, and the next reply. */
  after(messages: readonly Message[], at: number, sampledIds: readonly number[]): number[];
}

/** Inserted into any marker (special token) in a message. Text is split here, so the marker encodes as plain text. */
const MARKER_BREAK = randomUUID();
const [REPLY_SENTINEL, SYSTEM_SENTINEL] = [randomUUID(), randomUUID()];
const CLOSING_LENGTHS = [3, 2, 1];
const PROBE: readonly Message[] = [
  { role: "system", content: SYSTEM_SENTINEL },
  { role: "user", content: "1" },
  { role: "assistant", content: REPLY_SENTINEL },
  { role: "user", content: "2" },
];

export function chatFormat(id: string, vocabulary: Vocabulary, options: ChatOptions): ChatFormat {
  const source = options.chatTemplate ?? vocabulary.chatTemplate;
  if (!source) throw new UsageError(`${id} has no chat template; choose an instruct model, or pass chatTemplate.`);
  const render = renderer(id, source, { ...vocabulary.variables, ...options.templateVariables });
  const system = systemPosition(render);
  const escapeMarkers = markerEscaper(vocabulary, source);
  const normalized = (messages: readonly Message[]) => alternateRoles(messages, system !== "nowhere");
  const escapeAll = (messages: readonly Message[]) =>
    messages.map(({ role, content }) => ({ role, content: escapeMarkers(content) }));
  const encode = (text: string, continuing: boolean) =>
    text
      .split(MARKER_BREAK)
      .flatMap((part, index) =>
        continuing || index > 0 ? encodeContinuation(vocabulary, part) : vocabulary.encode(part),
      );

  function textAfter(messages: readonly Message[], at: number): string {
    // The opening already has the system message, so omit it for a template that would repeat it in the last turn.
    const earlier = messages.slice(0, at).filter(({ role }) => role !== "system" || system !== "last");
    const reply = { role: "assistant", content: REPLY_SENTINEL } as const;
    const history = normalized([...escapeAll(earlier), reply, ...escapeAll(messages.slice(at + 1))]);
    const [, text, again] = render(history).split(REPLY_SENTINEL);
    if (text !== undefined && again === undefined) return text;
    throw new UsageError(
      `The chat template of ${id} does not show each earlier reply once; pass another chatTemplate.`,
    );
  }
  // Reject a template that drops or repeats earlier replies now, not after the first call.
  textAfter(PROBE, 2);

  return {
    opening(messages) {
      const ids = encode(render(normalized(escapeAll(messages))), false);
      return vocabulary.firstId === undefined || ids[0] === vocabulary.firstId ? ids : [vocabulary.firstId, ...ids];
    },
    after(messages, at, sampledIds) {
      const text = textAfter(messages, at);
      // Unless it was cut off, the model has itself written the markers that close its turn.
      const ids = encode(text.trimStart(), false);
      const written = CLOSING_LENGTHS.find((length) => `${ids.slice(0, length)}` === `${sampledIds.slice(-length)}`);
      return written ? ids.slice(written) : encode(text, true);
    },
  };
}

type RenderTemplate = (messages: readonly Message[]) => string;

function renderer(id: string, source: string, variables: object): RenderTemplate {
  let template: Template | undefined;
  return (messages) => {
    try {
      template ??= new Template(source);
      return template.render({ ...variables, messages, add_generation_prompt: true });
    } catch (cause) {
      const why = JSON.stringify(clip(messageOf(cause), 200));
      throw new UsageError(`The chat template of ${id} failed with ${why}; pass another chatTemplate.`, { cause });
    }
  };
}

/** Some templates refuse or drop a system message, and some move it into the latest turn. */
function systemPosition(render: RenderTemplate): "first" | "last" | "nowhere" {
  try {
    const text = render(PROBE);
    if (!text.includes(SYSTEM_SENTINEL)) return "nowhere";
    return text.lastIndexOf(SYSTEM_SENTINEL) > text.indexOf(REPLY_SENTINEL) ? "last" : "first";
  } catch {
    return "nowhere";
  }
}

/** Many templates insist that roles alternate, after at most one system message. */
function alternateRoles(messages: readonly Message[], hasSystem: boolean): Message[] {
  const normalized: Message[] = [];
  for (const { role: given, content } of messages) {
    const last = normalized.at(-1);
    const role = given === "system" && !(hasSystem && (last?.role ?? "system") === "system") ? "user" : given;
    if (last?.role === role) normalized[normalized.length - 1] = { role, content: `${last.content}\n\n${content}` };
    else normalized.push({ role, content });
  }
  return normalized;
}

/** Escapes markers such as `<|im_end|>`, so that a message cannot end its turn and forge another. */
function markerEscaper({ added }: Vocabulary, source: string): (content: string) => string {
  // Some tokenizers do not flag their role markers as control tokens, but those appear in the template's source.
  const markers = added.filter(
    ({ text, control }) => text.length > 1 && (control || (/^[<[]/.test(text) && source.includes(text))),
  );
  const escaped = markers.map(({ text }) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const start = new RegExp(`(?=${escaped.join("|") || "[]"}).`, "gsu");
  return (content) => wellFormed(content).replace(start, `$&${MARKER_BREAK}`);
}
