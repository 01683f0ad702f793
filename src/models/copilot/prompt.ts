import { createHash } from "node:crypto";
import type { Message } from "../../core/model.js";
import { startsWithMessages, wellFormed } from "../messages.js";

const joined = (messages: readonly Message[]) => wellFormed(messages.map(({ content }) => content).join("\n\n"));

/** The prompt for a session whose history is `seen`, or undefined if `messages` does not continue that history. */
export function nextPrompt(seen: readonly Message[], messages: readonly Message[]): string | undefined {
  const added = messages.slice(seen.length);
  const continues = startsWithMessages(messages, seen);
  return continues && added.length > 0 && added.every(({ role }) => role !== "assistant") ? joined(added) : undefined;
}

/** A new session cannot be given earlier assistant messages, so they are quoted in its first prompt. */
export function firstPrompt(messages: readonly Message[]): { system: string; prompt: string } {
  const start = messages.findIndex(({ role }) => role !== "system");
  const [system, turns] = start < 0 ? ["", messages] : [joined(messages.slice(0, start)), messages.slice(start)];
  if (turns.every(({ role }) => role !== "assistant")) return { system, prompt: joined(turns) };
  // The tags include a hash of the messages, so that no message can contain its own closing tag.
  const digest = createHash("sha256").update(joined(turns)).digest("hex").slice(0, 12);
  const quoted = turns.map(({ role, content }) => {
    const tag = `${role === "assistant" ? "you" : "user"}-${digest}`;
    return `<${tag}>\n${wellFormed(content)}\n</${tag}>`;
  });
  return {
    system,
    prompt: `Our conversation so far:\n${quoted.join("\n")}\nWrite your next reply alone, without such tags.`,
  };
}
