import { painter } from "../../values/terminal-text.js";

const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Text that the user is to approve, whole, with every character that could hide a part of it spelt out. */
export function forReview(text: string): string {
  const rail = painter(process.stderr)("yellow", "┃");
  const spelt = (character: string) => (character === "\t" ? "\t" : `\\u{${character.codePointAt(0)?.toString(16)}}`);
  return text
    .split("\n")
    .map((line) => `${rail} ${line.replace(UNSEEN, spelt)}`)
    .join("\n");
}
