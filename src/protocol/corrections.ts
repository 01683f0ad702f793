// A model may take back a block of code and write another. Blocks run in order, so the one that it took back would run.

import { afterLastReturn } from "./claimed-values.js";
import type { Fence } from "./fences.js";

/** In the middle of a sentence, the same words describe a step: "we wait", "the rows that were fixed". */
const SENTENCE_START = String.raw`(?:^|[.!?\n])[ \t*_#]{0,8}(?:(?:oh|no|but|hmm|actually),? )?(?:here(?:['’]s| is) (?:the|a) )?`;
const RETRACTIONS = [
  "wait(?:[,.!:—–]| [—–-])",
  String.raw`(?:oops|sorry|my mistake|on second thought|let me (?:fix|correct|redo|reconsider) (?:that|this|it|my))\b`,
  String.raw`(?:that|this)(?:['’]s| is| was) (?:wrong|incorrect|not right|a mistake)\b`,
  String.raw`(?:corrected|correction|revised|fixed)(?::| (?:version|code)\b)`,
];
const TAKES_BACK = new RegExp(`${SENTENCE_START}(?:${RETRACTIONS.join("|")})`, "i");
const OFFERS_ANOTHER_WAY = /(?:^|[.\n])[\s*_#]{0,8}or\b|\b(?:alternativ|equivalent|another way|could also|can also)/i;

const proseBetween = (text: string, first: Fence, second: Fence) => text.slice(first.end, second.start);
const withoutSpaces = ({ code }: Fence) => code.replace(/[\s;]/g, "");

/** Whether the prose between two blocks says that the first is wrong. */
export const correctsItself = (text: string, blocks: readonly Fence[]): boolean =>
  blocks.slice(1).some((block, at) => TAKES_BACK.test(proseBetween(text, blocks[at] as Fence, block)));

/** Whether two blocks each return a result, and nothing says that either will do. The second would never be reached. */
export function hasTwoResults(text: string, blocks: readonly Fence[]): boolean {
  const [first, second] = blocks.filter(({ code }) => afterLastReturn(code) !== undefined);
  if (!first || !second || withoutSpaces(first).endsWith(withoutSpaces(second))) return false;
  return !OFFERS_ANOTHER_WAY.test(proseBetween(text, first, second));
}
