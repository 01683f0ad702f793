import type { ModelReply } from "../core/model.js";
import type { Reading } from "../core/protocol.js";
import type { Repl } from "../core/repl.js";
import { correctsItself, hasTwoResults } from "./corrections.js";
import { checkSyntax, codeFences, type Fence, fencedCode, fencesIn, startsWithFence } from "./fences.js";
import { DOES_SOMETHING, inventedAfterFence, inventedInCode } from "./invented-output.js";
import { emptyReply, NO_FENCED_CODE, notCode, UNCLOSED } from "./problems.js";
import { type FoundMarker, reasoningMarkersIn, startsWithReasoning, unwrapped } from "./reasoning.js";
import { readReplyV1 } from "./reply-v1.js";

/** Each pass parses the rest of the reply. After this many blocks of reasoning, only the last marker is heeded. */
const MAX_PASSES = 6;
/** What is left of Gemma's thought channel when a server drops special tokens. Nothing marks its end. */
const STRIPPED_THOUGHT = /^thought\r?\n/;

const UNCLEAR = {
  problem: "it is not clear where your reasoning ends. Send one block of code, with nothing after it.",
};
const TWO_VERSIONS = {
  problem: "your reply has two versions of its code, and the first would run. Send only the one that you mean.",
};
const REST_NOT_RUN =
  "[Only the first part of your reply was run. An output that you write yourself is not real, so the code after it " +
  "did not run. End each reply with its code, and wait for the real output.]";

export async function readReply(reply: ModelReply, repl: Repl, rescue: boolean): Promise<Reading> {
  const reading = await readText(reply, repl, rescue);
  return "code" in reading ? reading : { problem: `Nothing was run: ${reading.problem}` };
}

async function readText({ text, finish, rules }: ModelReply, repl: Repl, rescue: boolean): Promise<Reading> {
  if (finish === "length") return { problem: "your reply was cut off by the length limit. Send a shorter one." };
  if (rescue) return rules === 1 ? readReplyV1(text, repl) : readPastReasoning(text, repl, 0);
  if (text.trim() === "") return emptyReply(repl);
  const verdict = await checkSyntax(repl, text);
  return verdict === true ? { code: text } : notCode(verdict, repl);
}

/**
 * Drops one block of reasoning in each pass, since what follows it may be code with a marker in a string.
 * `pass` counts the blocks that have been dropped.
 */
async function readPastReasoning(reply: string, repl: Repl, pass: number): Promise<Reading> {
  const hasNoEnd = pass === 0 && STRIPPED_THOUGHT.test(reply);
  const text = unwrapped(hasNoEnd ? reply.replace(STRIPPED_THOUGHT, "") : reply);
  if (text.trim() === "") return emptyReply(repl);
  const verdict = startsWithFence(text) || startsWithReasoning(text) ? NO_FENCED_CODE : await checkSyntax(repl, text);
  if (verdict === true) return (await beforeInventedInCode(text, repl)) ?? { code: text };

  const fences = await fencesIn(text, repl);
  const markers = reasoningMarkersIn(text, fences);
  const [first] = markers;
  if (!first) {
    const blocks = codeFences(fences, repl);
    if (correctsItself(text, blocks)) return TWO_VERSIONS;
    const [only, ...others] = blocks;
    if (hasNoEnd && (!only || others.length > 0 || only.end < text.length)) return UNCLEAR;
    const reading = await beforeInvented(text, fences, repl);
    return reading ?? (hasTwoResults(text, blocks) ? TWO_VERSIONS : readFences(text, fences, repl, verdict));
  }
  // What comes before the marker can be a whole turn with an invented output, unless it is reasoning that the prompt
  // opened. Before a later closing marker it can be either.
  if (first.role === "open" || pass > 0) {
    const turn = text.slice(0, first.start);
    const reading = await beforeInvented(turn, await fencesIn(turn, repl), repl);
    if (reading && first.role !== "open") return UNCLEAR;
    if (reading) return "code" in reading ? { ...reading, note: REST_NOT_RUN } : reading;
  }
  const closer = pass < MAX_PASSES ? closerOf(first, markers) : markers.at(-1);
  if (!closer || closer.role === "open") return UNCLOSED;
  return pass > MAX_PASSES ? UNCLEAR : readPastReasoning(text.slice(closer.end), repl, pass + 1);
}

const closerOf = (first: FoundMarker, markers: readonly FoundMarker[]) =>
  markers.find(({ role, family }) => role !== "open" && family === first.family);

async function readFences(text: string, fences: readonly Fence[], repl: Repl, whyNotCode: string): Promise<Reading> {
  const code = fencedCode(text, fences, repl);
  if (code === undefined) return notCode(whyNotCode, repl);
  const reading = await beforeInventedInCode(code, repl);
  if (reading) return reading;
  const verdict = await checkSyntax(repl, code);
  return verdict === true ? { code } : notCode(verdict, repl);
}

/** Reads the code before an invented output. Returns undefined if there is none. */
async function beforeInvented(text: string, fences: readonly Fence[], repl: Repl): Promise<Reading | undefined> {
  const bare = startsWithFence(text) ? undefined : await beforeInventedInCode(text, repl);
  const at = bare ? undefined : inventedAfterFence(text, fences, repl);
  if (at === undefined) return bare;
  const blocks = codeFences(fences, repl);
  const kept = blocks.filter(({ start }) => start < at);
  const reading = await readFences(text, kept, repl, NO_FENCED_CODE);
  const dropsCode = kept.length < blocks.length || /^return\b/m.test(text.slice(at));
  return "code" in reading && dropsCode ? { ...reading, note: REST_NOT_RUN } : reading;
}

async function beforeInventedInCode(code: string, repl: Repl): Promise<Reading | undefined> {
  const at = await inventedInCode(code, repl);
  if (at === undefined) return undefined;
  const kept = { code: code.slice(0, at).trimEnd() };
  return DOES_SOMETHING.test(code.slice(at)) ? { ...kept, note: REST_NOT_RUN } : kept;
}
