// Why a reply has nothing to run. `readReply` puts "Nothing was run: " in front of each.

import type { Reading } from "../core/protocol.js";
import type { Repl } from "../core/repl.js";

export const UNCLOSED: Reading = { problem: "your reasoning tag was never closed. Close it, then give the code." };
export const NO_FENCED_CODE = "it has no code in a fence";

export const emptyReply = ({ language }: Repl): Reading => ({
  problem: `your reply was empty. Reply with ${language} code.`,
});

export const notCode = (why: string, { language }: Repl): Reading => ({
  problem: `${why}\nReply with ${language} code alone, and use return to give your answer.`,
});
