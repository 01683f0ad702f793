// Version 1 of the rules for reading a reply. Journals that were recorded under it need it, so it never changes.

import type { Reading } from "../core/protocol.js";
import type { Repl } from "../core/repl.js";
import { checkSyntax, type Fence, fencedCode, fencesIn, startsWithFence } from "./fences.js";
import { emptyReply, NO_FENCED_CODE, notCode, UNCLOSED } from "./problems.js";
import { CODE_ELEMENT } from "./reasoning.js";

const TAGS = "think|thinking|reasoning|thought";
const REASONING = new RegExp(`^<(${TAGS})>`, "i");
const ANY_TAG = new RegExp(`<(/?)(?:${TAGS})>`, "gi");

export async function readReplyV1(text: string, repl: Repl): Promise<Reading> {
  const rest = withoutReasoning(text)?.replace(CODE_ELEMENT, "$1");
  if (rest === undefined) return UNCLOSED;
  if (rest.trim() === "") return emptyReply(repl);

  const whole = startsWithFence(rest) ? NO_FENCED_CODE : await checkSyntax(repl, rest);
  if (whole === true) return { code: rest };
  const fences = await fencesIn(rest, repl);
  const tag = lastReasoningTag(rest, fences);
  if (tag) return tag.closes ? readReplyV1(rest.slice(tag.end), repl) : UNCLOSED;
  const code = fencedCode(rest, fences, repl);
  if (code === undefined) return notCode(whole, repl);
  const verdict = await checkSyntax(repl, code);
  return verdict === true ? { code } : notCode(verdict, repl);
}

/** Strips leading reasoning blocks. Returns undefined if one is unclosed, since all that follows may be a draft. */
function withoutReasoning(text: string): string | undefined {
  let rest = text;
  for (let tag = REASONING.exec(rest.trimStart()); tag; tag = REASONING.exec(rest.trimStart())) {
    const closer = new RegExp(`</${tag[1]}>`, "i").exec(rest);
    if (!closer) return undefined;
    rest = rest.slice(closer.index + closer[0].length);
  }
  return rest.replace(/^\s*\n/, "").trimEnd();
}

/** Ignores tags in quotes or in fenced code. */
function lastReasoningTag(text: string, fences: readonly Fence[]) {
  const code = fences.flatMap(({ codeRange }) => codeRange ?? []);
  let last: { closes: boolean; end: number } | undefined;
  let next = 0;
  for (const { 0: tag, 1: slash, index } of text.matchAll(ANY_TAG)) {
    while ((code[next]?.to ?? Infinity) <= index) next++;
    const end = index + tag.length;
    const quoted = /[`"']/.test(text.charAt(end)) && text[end] === text[index - 1];
    if (!quoted && index < (code[next]?.from ?? Infinity)) last = { closes: slash === "/", end };
  }
  return last;
}
