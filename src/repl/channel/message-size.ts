import { isAscii } from "node:buffer";

/** Below this length, a message is not worth scanning. */
export const SHORT_MESSAGE_BYTES = 1024;

/** Roughly the heap that each costs the host, in the parsed message and in the decoded values together. */
const BYTES = { array: 56, member: 24, proxy: 1000 };

const [QUOTE, BACKSLASH, BRACKET, COMMA] = Buffer.from('"\\[,');
const tagOf = (bytes: Buffer, at: number) => bytes.readUInt32LE(at);
/** The first bytes of the wires that become a proxy, a promise or an error. */
const COSTLY_TAGS = ['"own', '"pro', '"err'].map((start) => tagOf(Buffer.from(start), 0));

/** Estimates the heap that a guest's message will take. It reads the raw bytes, since a string is already too late. */
export function heapBytesOf(text: Buffer, isJson: boolean): number {
  // The text itself, and the copy that is parsed or cut from it.
  let total = 2 * text.length * (isAscii(text) ? 1 : 2);
  if (!isJson) return total;
  for (let at = 0; at < text.length - 4; at++) {
    const byte = text[at];
    if (byte === COMMA) total += BYTES.member;
    else if (byte === BRACKET) total += COSTLY_TAGS.includes(tagOf(text, at + 1)) ? BYTES.proxy : BYTES.array;
    else if (byte === QUOTE) for (at++; at < text.length && text[at] !== QUOTE; at++) if (text[at] === BACKSLASH) at++;
  }
  return total;
}
