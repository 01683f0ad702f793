// A model that does not stop after its code goes on to write that code's output, and then more code that relies on it.

import type { Repl } from "../core/repl.js";
import { afterLastReturn, claimBeforeLastBlock, claimInComment, PRINTS, returnedLiterals } from "./claimed-values.js";
import { checkSyntax, codeFences, type Fence, isQuoted, matchesInProse } from "./fences.js";
import { GO_ON, PRINTED_NOTHING } from "./observation.js";
import { anyOf, pattern } from "./patterns.js";
import { END_MARKERS } from "./reasoning-markers.js";

const OUTPUT_TAG =
  "<(?:output|error|result|observation|stdout|stderr|(?:tool|function|execution|repl)_(?:output|response|result)s?)>";
/** With these a model ends its turn, begins the user's, or repeats the words of an observation. */
const TURN_MARKER = anyOf([
  ..."<|im_start|> <|user|> <|observation|> <|start|>user <|start_header_id|> <start_of_turn> <|turn>".split(" "),
  ...["<｜User｜>", "<|USER_TOKEN|>", PRINTED_NOTHING, GO_ON],
  ...END_MARKERS,
]);
const OUTPUT_LABELS = "output|out|stdout|stderr|console|result|log|tool_outputs?";

const QUALIFIER = "(?:(?:the|its|expected|actual|example|sample|console|repl|code|program|execution|tool) ){0,2}";
/** A line that is only these words, or that begins with them and a colon, in any Markdown emphasis but no list. */
const heading = (words: string) =>
  String.raw`^(?![ \t]{0,12}\* )[ \t>#*_[]{0,12}${QUALIFIER}(?:${words})[*_\] ]{0,4}(?::|\r?$)`;

/** "The result is returned" and "the result is a list" say what code does, and not what it gave. */
const DONE_BY_CODE = String.raw`returned|stored|saved|computed|calculated|an? (?:array|list|object|number|string)\b`;

// Signs in the prose between fenced blocks. The likely ones count only after code that shows something.
const SURE_SIGN = pattern(
  "gim",
  OUTPUT_TAG,
  TURN_MARKER,
  String.raw`\[INST\]`,
  heading(String.raw`output|observation|stdout|stderr|user|human|out ?\[\d+`),
);
const LIKELY_SIGN = pattern(
  "gim",
  heading("results?|error|response|system|tool"),
  String.raw`\b(?:output|results?) (?:is|was|were|shows?|showed|says)\b(?! (?:then )?(?:${DONE_BY_CODE}))`,
  String.raw`\b(?:it|this|that|which|code) (?:prints|outputs|logs|gives|yields) (?:us )?[*\x60]{0,2}\d`,
  String.raw`\b(?:from|on|to|at|given) the (?:output|results?)\b(?=,| above)`,
  String.raw`(?:^|[.!] )(?:now |as )?(?:I|we) (?:can )?see\b(?! (?:whether|if|how|which|what)\b)`,
  String.raw`\b(?:prints|outputs|logs|gives|returns|shows|yields|get|see):`,
  String.raw`\b(?:it|this|that|which) (?:printed|gave|returned|showed|logged)\b`,
);
const SURE_LABEL = new RegExp(`^(?:${OUTPUT_LABELS})$`);
const LIKELY_LABEL = /^(?:|text|txt|plain|plaintext|json[5cl]?|yaml|csv|sh|bash|shell)$/;

const SIGN_IN_CODE = pattern(
  "gm",
  // After a name, these would be a type argument and an index.
  String.raw`(?<![\w$\]])(?:${OUTPUT_TAG})|^\[INST\]`,
  TURN_MARKER,
  `^\`\`\`(?:${OUTPUT_LABELS}|text|json|)\\r?$`,
  // `Output: 5` is valid in both languages, as a label or an annotation. Only `Output: int = 5` is meant as code.
  String.raw`^\*{0,2}(?:Output|OUTPUT|(?:Console|REPL) output|Observation|Result|User|Human)\*{0,2}:(?![^\n]{0,80} = )`,
);
/** A call, an assignment or a `return`. Prose such as "Solution (JavaScript)" is valid code too, and has none. */
export const DOES_SOMETHING = /\S\(|=|\breturn\b/;
/** Each try parses the code up to a sign. */
const MAX_TRIES = 16;
const MAX_TITLE_GAP = 12;

const lastLineOf = (code: string) => code.slice(code.trimEnd().lastIndexOf("\n") + 1).trim();

/** A REPL shows a trailing expression too, if it has a value. */
function showsSomething({ code }: Fence): boolean {
  const last = lastLineOf(code).replaceAll("=>", "");
  return PRINTS.test(code) || (/^(?:await )?[\w$]+(?:[.[(][^=]*)?;?$/.test(last) && !/\.forEach\(/.test(last));
}

/** Whether a block that would be run does nothing, and so is more likely a value that is shown. */
const isData = ({ label, code }: Fence) =>
  (label === "" || /^\s*[[{"'\d-]/.test(code)) && !/[(=]|\b(?:return|throw|raise|import|await|let|var)\b/.test(code);

/** Whether a sign only introduces the last block, as `## Output` may, and that block computes what it returns. */
function isTitleOf(last: Fence, text: string, { 0: sign, index }: RegExpExecArray): boolean {
  const gap = last.start - (index + sign.length);
  if (gap < 0 || gap > MAX_TITLE_GAP || /[^\s*_]/.test(text.slice(last.start - gap, last.start))) return false;
  return afterLastReturn(last.code) !== undefined && returnedLiterals(last.code).length === 0;
}

/** Where the first invented output after a fenced block of code begins, if there is one. */
export function inventedAfterFence(text: string, fences: readonly Fence[], repl: Repl): number | undefined {
  const blocks = codeFences(fences, repl);
  const [codeEnd, last] = [blocks[0]?.end, blocks.at(-1)];
  if (codeEnd === undefined || !last) return undefined;
  const shownEnd = blocks.find(showsSomething)?.end ?? Infinity;
  // A labelled block with a syntax error is still code, and its words are no signs.
  const asCode = blocks.map((block) => (block.label ? { codeRange: { from: block.start, to: block.end } } : block));
  const firstSign = (signs: RegExp, from: number) =>
    matchesInProse(text, signs, asCode).find((sign) => sign.index >= from && !isTitleOf(last, text, sign))?.index;
  const isBlock = new Set(blocks);
  const output = fences.find((fence) => {
    if (SURE_LABEL.test(fence.label)) return fence.start >= codeEnd;
    return fence.start >= shownEnd && (isBlock.has(fence) ? isData(fence) : LIKELY_LABEL.test(fence.label));
  });
  const signs = [
    firstSign(SURE_SIGN, codeEnd),
    firstSign(LIKELY_SIGN, shownEnd),
    output?.start,
    claimBeforeLastBlock(text, blocks),
  ].filter((at) => at !== undefined);
  return signs.length > 0 ? Math.min(...signs) : undefined;
}

/** Whether the last line leaves a string open. That spares a failed parse, which loads the TypeScript parser. */
function endsInString(code: string): boolean {
  let quote: string | undefined;
  for (let at = code.lastIndexOf("\n") + 1; at < code.length; at++) {
    const char = code[at];
    if (char === "\\") at++;
    else if (quote) quote = char === quote ? undefined : quote;
    // A quotation mark in a template, a regular expression or a comment opens nothing.
    else if (char === "`" || char === "/" || char === "#") return false;
    else if (char === '"' || char === "'") quote = char;
  }
  // Nor does one that closes a string of several lines.
  return quote !== undefined && !/"""|'''|`/.test(code);
}

/** Like `inventedAfterFence`, for bare code. A sign counts only after valid code, so never inside a string. */
export async function inventedInCode(code: string, repl: Repl): Promise<number | undefined> {
  const signs = [...code.matchAll(SIGN_IN_CODE)].filter((match) => !isQuoted(code, match)).map(({ index }) => index);
  for (const at of signs
    .slice(0, MAX_TRIES)
    .concat(claimInComment(code) ?? [])
    .sort((a, b) => a - b)) {
    const before = code.slice(0, at);
    if (endsInString(before) || !DOES_SOMETHING.test(before) || (await checkSyntax(repl, before)) !== true) continue;
    // The parenthesis is a syntax error unless the sign is in a comment.
    if ((await checkSyntax(repl, `${before})`)) !== true) return at;
  }
  return undefined;
}
