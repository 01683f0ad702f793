import { isAscii, isUtf8 } from "node:buffer";
import { getBOMEncoding, normalizeEncoding, TextDecoder } from "@exodus/bytes/encoding.js";
import { UsageError } from "../values/errors.js";
import { InputFileError } from "./errors.js";
import { quoted } from "./format.js";

export const nameTheEncoding = (example: string): string =>
  `name its encoding, such as ${example}, with --encoding or the encoding option`;

/** Python's names that differ from the standard's by more than punctuation. */
const PYTHON_NAMES = new Map([
  ["utf8sig", "utf-8"],
  ["utf16le", "utf-16le"],
  ["utf16be", "utf-16be"],
  ["macroman", "macintosh"],
  ["cp874", "windows-874"],
  ["cp932", "shift_jis"],
  ["cp936", "gbk"],
  ["cp949", "euc-kr"],
  ["cp950", "big5"],
]);

/** A label of the Encoding Standard for an encoding, which may be spelled as in Python. Throws if there is none. */
export function standardLabel(label: string): string {
  const compact = label.toLowerCase().replace(/[-_\s]/g, "");
  const spellings = [label, label.replaceAll("_", "-"), PYTHON_NAMES.get(compact) ?? compact];
  // "replacement" is the standard's name for the encodings that it refuses to decode.
  const known = spellings.find((spelling) => (normalizeEncoding(spelling) ?? "replacement") !== "replacement");
  if (known) return known;
  throw new UsageError(
    `${quoted(label)} is not a known encoding; use one such as windows-1252, utf-16le or shift_jis.`,
  );
}

/** Undefined if the bytes are not text in that encoding. Node's own decoder misreads windows-1252 in some versions. */
export function decodeText(bytes: Uint8Array, encoding = "utf-8"): string | undefined {
  const decoder = new TextDecoder(getBOMEncoding(bytes) ?? encoding, { fatal: true });
  try {
    const text = decoder.decode(bytes);
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

export function notTextError(bytes: Uint8Array, encoding = "UTF-8"): InputFileError {
  const marked = getBOMEncoding(bytes)?.toUpperCase();
  if (marked) {
    return new InputFileError(`has the byte-order mark of ${marked}, but is not ${marked} text; save it as UTF-8`);
  }
  const problem = `is not ${encoding.trim()} text`;
  if (!bytes.includes(0)) return new InputFileError(`${problem}; ${nameTheEncoding("windows-1252")}`);
  return new InputFileError(`${problem}, since it has NUL bytes; remove them, or ${nameTheEncoding("utf-16le")}`);
}

/** A single-byte encoding accepts any bytes, so naming one for a UTF-8 file would garble it with no error. */
export function encodingNotes(bytes: Uint8Array, encoding = "utf-8"): string[] {
  const isDoubtful = normalizeEncoding(encoding) !== "utf-8" && !getBOMEncoding(bytes) && isUtf8(bytes);
  return isDoubtful && !isAscii(bytes) ? [`was read as ${encoding.trim()}, although it looks like UTF-8`] : [];
}
