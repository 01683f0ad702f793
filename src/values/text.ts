export const formatCount = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

/** A slice that does not split a surrogate pair, which providers refuse as broken Unicode. */
export const sliceText = (text: string, start: number, end?: number): string =>
  text.slice(start, end).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, "");

export const clip = (text: string, limit: number): string =>
  text.length <= limit ? text : `${sliceText(text, 0, limit)}…`;

export const blockComment = (text: string): string => `/* ${text.replaceAll("*/", "*\\/")} */`;

/** Replaces each run of white space and control characters with one space. */
export const singleSpaced = (text: string): string => text.replace(/[\s\p{C}]+/gu, " ");

/** Keeps the head and the tail, `limit` characters in all. `note` words the number of characters that were cut. */
export function cutMiddle(text: string, limit: number, note = (count: string) => `${count} characters cut`): string {
  if (text.length <= limit) return text;
  const head = sliceText(text, 0, Math.ceil(limit / 2));
  const tail = sliceText(text, text.length - Math.floor(limit / 2));
  return `${head}\n[${note(formatCount(text.length - head.length - tail.length))}]\n${tail}`;
}
