import { formatCount } from "../../values/text.js";
import { ToolError } from "../errors.js";

interface TextEdit {
  readonly path: string;
  readonly old: string;
  readonly new: string;
  readonly all?: boolean;
}

const MAX_RESULT_CHARS = 64 * 2 ** 20;

const withLineFeeds = (text: string) => text.replaceAll("\r\n", "\n");
const withEnding = (text: string, crlf: boolean) => (crlf ? text.replace(/\r?\n/g, "\r\n") : withLineFeeds(text));

/** Converts `text` to the line ending that `before` uses, unless `before` has both kinds or none. */
export function matchLineEndings(before: string, text: string): string {
  const [crlf, lf] = [before.includes("\r\n"), /(?<!\r)\n/.test(before)];
  return crlf === lf ? text : withEnding(text, crlf);
}

/** Replaces literal text, treating LF and CRLF as equal. Inserted lines get the ending of the line they go into. */
export function replaceIn(text: string, edit: TextEdit): { text: string; count: number } {
  const [normalized, old] = [withLineFeeds(text), withLineFeeds(edit.old)];
  const between = splitOnMatches(normalized, old, edit);
  const count = between.length - 1;
  if (text.length + count * (edit.new.length - old.length) > MAX_RESULT_CHARS) {
    throw new ToolError(`This would make ${edit.path} longer than ${formatCount(MAX_RESULT_CHARS)} characters.`);
  }
  const [lf, crlf] = [withEnding(edit.new, false), withEnding(edit.new, true)];
  const lastLineEnd = text.lastIndexOf("\n");
  let [offset, lineEnd] = [0, -1];
  /** Advances by `length` characters of `normalized`, and returns the corresponding slice of `text`. */
  const consume = (length: number) => {
    const start = offset;
    for (let left = length; left > 0; left--) offset += text[offset] === "\r" && text[offset + 1] === "\n" ? 2 : 1;
    return text.slice(start, offset);
  };
  const pieces = between.map(({ length }, index) => {
    const kept = consume(length);
    if (index === count) return kept;
    if (lineEnd < offset) lineEnd = offset > lastLineEnd ? lastLineEnd : text.indexOf("\n", offset);
    consume(old.length);
    return kept + (lineEnd < 0 ? edit.new : text[lineEnd - 1] === "\r" ? crlf : lf);
  });
  return { text: pieces.join(""), count };
}

function splitOnMatches(normalized: string, old: string, { path, all }: TextEdit): string[] {
  if (old === "") throw new ToolError("old is empty; give the text to replace, or use write for a whole file.");
  const first = normalized.indexOf(old);
  if (first < 0) throw new ToolError(`old does not occur in ${path}; read the file and copy the text exactly.`);
  const pieces = normalized.split(old);
  // A second match may overlap the first.
  const second = normalized.indexOf(old, first + 1);
  if (all || second < 0) return pieces;
  const [one, two] = [first, second].map((offset) => normalized.slice(0, offset).split("\n").length);
  throw new ToolError(
    `old occurs ${formatCount(Math.max(2, pieces.length - 1))} times in ${path}, first on lines ${one} and ${two}; ` +
      "include more of the text around it, or set all to true. Nothing was changed.",
  );
}
