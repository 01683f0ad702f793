import type { ModelReply } from "../core/model.js";
import type { Reading } from "../core/protocol.js";
import type { Repl } from "../core/repl.js";
import { checkSyntax, type Fence, fencedCode, fencesIn } from "./fences.js";

const TAGS = "think|thinking|reasoning|thought";
const REASONING = new RegExp(`^<(${TAGS})>`, "i");
const ANY_TAG = new RegExp(`<(/?)(?:${TAGS})>`, "gi");
/** Small models imitate the prompt's tags, and wrap their code in this one. */
const CODE_ELEMENT = /^\s*<code>\n?([\s\S]*)<\/code>$/;

const notRun = (why: string): Reading => ({ problem: `Nothing was run: ${why}` });
const UNCLOSED = notRun("your reasoning tag was never closed. Close it, then give the code.");

export async function readReply({ text, finish }: ModelReply, repl: Repl, rescue: boolean): Promise<Reading> {
  if (finish === "length") return notRun("your reply was cut off by the length limit. Send a shorter one.");
  const rest = rescue ? withoutReasoning(text)?.replace(CODE_ELEMENT, "$1") : text;
  if (rest === undefined) return UNCLOSED;
  if (rest.trim() === "") return notRun(`your reply was empty. Reply with ${repl.language} code.`);

  const fenced = rescue && /^\s*(```|~~~)/.test(rest);
  let verdict = fenced ? "it has no code in a fence" : await checkSyntax(repl, rest);
  if (verdict === true) return { code: rest };
  if (rescue) {
    const fences = await fencesIn(rest, repl);
    // Some models write a line before their reasoning, and some chat templates put the opening tag in the prompt.
    const tag = lastReasoningTag(rest, fences);
    if (tag) return tag.closes ? readReply({ text: rest.slice(tag.end) }, repl, true) : UNCLOSED;
    const code = fencedCode(rest, fences, repl);
    if (code !== undefined) verdict = await checkSyntax(repl, code);
    if (code !== undefined && verdict === true) return { code };
  }
  return notRun(`${verdict}\nReply with ${repl.language} code alone, and use return to give your answer.`);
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
  const code = fences.flatMap(({ codeRange: runs }) => runs ?? []);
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
