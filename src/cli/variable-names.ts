import type { Repl } from "../core/repl.js";
import { isIdentifier } from "../values/kinds.js";

/** The variable that holds the console's earlier prompts, for both the user and the model. */
export const CONVERSATION_NAME = "conversationHistory";

const RESERVED = ["task", "invoke", "__history__", "__proto__", CONVERSATION_NAME];
const MAX_NAME_CHARS = 30;

/** Derives a variable name from any text: `user_name` from `user.name`, or `rows2` from `rows` if that is taken. */
export function variableNameFor(text: string, repl: Repl, isFree: (name: string) => boolean): string {
  const words = isIdentifier(text) ? text : text.replace(/[^\w$]+/g, "_").replace(/^_+|_+$/g, "");
  const fits = isIdentifier(words) && words !== "_" && (words === text || words.length <= MAX_NAME_CHARS);
  const stem = fits ? words : "value";
  let name = stem;
  for (let number = 2; RESERVED.includes(name) || repl.reserved.has(name) || !isFree(name); number++)
    name = stem + number;
  return name;
}
