import { clip } from "./text.js";

const MAX_SENTENCE_CHARS = 160;
const MAX_SUMMARY_CHARS = 300;
/** Where a doc comment's first paragraph ends: at a blank line, a tag, a heading or code. */
const END_OF_PARAGRAPH = /\n[ \t]*[\n#]|(?:^|\s)@\w|```/;
const LINK = /\{@link(?:code|plain)? ([^\s|}]{1,200})(?:[ |]{1,3}([^}]{1,200}))?\}/g;

export function firstSentence(doc: string): string {
  const [sentence = ""] = doc.trim().split(/(?<=\.)\s|\n\s*[\n@]/, 1);
  return clip(sentence.replace(/\s+/g, " "), MAX_SENTENCE_CHARS);
}

/**
 * A library's doc comment if it is short, and else its start. The rest is a manual, and a model takes the tables and
 * names in its examples for those of the user's data.
 */
export function docSummary(doc: string): string {
  if (doc.length <= MAX_SUMMARY_CHARS && !/```|example/i.test(doc)) return doc;
  const deprecated = /(^|\s)@deprecated\b/.test(doc) ? "Deprecated. " : "";
  // Some libraries begin with tags, and put the text under one of these.
  const text = ((doc.startsWith("@") && /@(?:summary|description)\s(.*)/s.exec(doc)?.[1]) || doc).trim();
  const [paragraph = ""] = text.replace(LINK, (_, target, label) => label ?? target).split(END_OF_PARAGRAPH, 1);
  const line = deprecated + paragraph.replace(/\s+/g, " ").trim();
  if (line.length <= MAX_SUMMARY_CHARS) return line.trim();
  const end = line.lastIndexOf(". ", MAX_SUMMARY_CHARS);
  return end > 0 ? line.slice(0, end + 1) : clip(line, MAX_SUMMARY_CHARS);
}
