import { messageOf } from "./errors.js";

/** The position in the parser's message, if it has one. `text.length` means that the text only ends too early. */
function reportedPosition(error: unknown, text: string): number | undefined {
  const message = messageOf(error);
  if (message === "Unexpected end of JSON input") return text.length;
  const position = / at position (\d+)(?: \(line \d+ column \d+\))?$/.exec(message)?.[1];
  return position === undefined ? undefined : Number(position);
}

function isValidPrefix(prefix: string): boolean {
  try {
    JSON.parse(prefix);
    return true;
  } catch (error) {
    return reportedPosition(error, prefix) === prefix.length;
  }
}

/** The message for an unexpected token has no position, so this finds it by binary search. */
function searchForFault(text: string, message: string): number {
  // The message quotes ten characters on each side, which usually settles it in two tries.
  const excerpt = /, \.\.\."(.*)"(?:\.\.\.)? is not valid JSON$/s.exec(message)?.[1];
  const guess = excerpt === undefined ? 0 : text.indexOf(excerpt) + 10;
  const tries = [guess, guess + 1];
  let [valid, faulty] = [0, text.length];
  while (faulty - valid > 1) {
    const middle = tries.find((at) => at > valid && at < faulty) ?? Math.floor((valid + faulty) / 2);
    if (isValidPrefix(text.slice(0, middle))) valid = middle;
    else faulty = middle;
  }
  return valid;
}

/** The index in `text` of the fault for which `JSON.parse` threw `error`. */
export const faultPosition = (text: string, error: unknown): number =>
  reportedPosition(error, text) ?? searchForFault(text, messageOf(error));
