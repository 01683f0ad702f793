import type { Effects } from "../core/hook.js";
import type { Message } from "../core/model.js";
import { UsageError } from "../values/errors.js";
import { isPlainObject } from "../values/kinds.js";
import { checkKeys } from "../values/options.js";
import { checkType } from "./checks.js";

/** `true` for the default threshold and wording, a number for another threshold, or both by name. */
export type Warn = boolean | number | { at?: number; text?: string };

export function readWarn(
  owner: string,
  warn: Warn = false,
  defaultAt: number,
): { at: number; text?: string } | undefined {
  if (typeof warn === "boolean") return warn ? { at: defaultAt } : undefined;
  if (typeof warn === "number") return { at: warn };
  if (!isPlainObject(warn)) throw new UsageError(`${owner}'s warn must be true, a number or { at, text }.`);
  checkKeys(`${owner}'s warn`, warn, ["at", "text"]);
  const { at = defaultAt, text }: Exclude<Warn, boolean | number> = warn;
  checkType(`${owner}'s warn.text`, text, "string");
  return { at, text };
}

/** Joins text to the last message, because some servers insist that roles alternate. */
export function withNotice(messages: readonly Message[], text: string): readonly Message[] {
  if (text === "") return messages;
  const last = messages.at(-1);
  if (last?.role !== "user") return [...messages, { role: "user", content: text }];
  return [...messages.slice(0, -1), { ...last, content: `${last.content}\n\n${text}` }];
}

/** The effects that add text to one query, and not to the transcript. */
export const notice = (text: string): Effects<"queryEnter"> => ({ view: (messages) => withNotice(messages, text) });
