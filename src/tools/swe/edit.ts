import { formatCount } from "../../values/text.js";
import { ToolError } from "../errors.js";

interface Edit {
  readonly path: string;
  readonly old: string;
  readonly new: string;
  readonly all?: boolean;
}

const MAX_RESULT_CHARS = 64 * 2 ** 20;

const withLineFeeds = (text: string) => text.replaceAll("\r\n", "\n");
const withEnding = (text: string, crlf: boolean) => (crlf ? text.replace(/\r?\n/g, "\r\n") : withLineFeeds(text));

/** Gives new text the line ending of the old, if that had just one kind. */
export function keepingLineEnds(before: string, text: string): string {
  const [crlf, lf] = [before.includes("\r\n"), /(?<!\r)\n/.test(before)];
  return crlf === lf ? text : withEnding(text, crlf);
}

/** Literal, except that either line ending matches the other. New lines end as the line that they go into does. */
export function replaceIn(text: string, edit: Edit): { text: string; count: number } {
  const [flat, old] = [withLineFeeds(text), withLineFeeds(edit.old)];
  const between = piecesBetween(flat, old, edit);
  const count = between.length - 1;
  if (text.length + count * (edit.new.length - old.length) > MAX_RESULT_CHARS) {
    throw new ToolError(`This would make ${edit.path} longer than ${formatCount(MAX_RESULT_CHARS)} characters.`);
  }
  const [lf, crlf] = [withEnding(edit.new, false), withEnding(edit.new, true)];
  const lastFeed = text.lastIndexOf("\n");
  let [at, feed] = [0, -1];
  /** Moves past so many characters of `flat`, and gives them as `text` has them. */
  const take = (length: number) => {
    const start = at;
    for (let left = length; left > 0; left--) at += text[at] === "\r" && text[at + 1] === "\n" ? 2 : 1;
    return text.slice(start, at);
  };
  const pieces = between.map(({ length }, index) => {
    const kept = take(length);
    if (index === count) return kept;
    if (feed < at) feed = at > lastFeed ? lastFeed : text.indexOf("\n", at);
    take(old.length);
    return kept + (feed < 0 ? edit.new : text[feed - 1] === "\r" ? crlf : lf);
  });
  return { text: pieces.join(""), count };
}

function piecesBetween(flat: string, old: string, { path, all }: Edit): string[] {
  if (old === "") throw new ToolError("old is empty; give the text to replace, or use write for a whole file.");
  const first = flat.indexOf(old);
  if (first < 0) throw new ToolError(`old does not occur in ${path}; read the file and copy the text exactly.`);
  const pieces = flat.split(old);
  // A second match may overlap the first.
  const second = flat.indexOf(old, first + 1);
  if (all || second < 0) return pieces;
  const [one, two] = [first, second].map((offset) => flat.slice(0, offset).split("\n").length);
  throw new ToolError(
    `old occurs ${formatCount(Math.max(2, pieces.length - 1))} times in ${path}, first on lines ${one} and ${two}; ` +
      "include more of the text around it, or set all to true. Nothing was changed.",
  );
}
