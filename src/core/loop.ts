import { ContentFilterError, NoProgressError } from "../values/errors.js";
import { formatCount } from "../values/text.js";
import type { AgentState } from "./agent-state.js";
import { CodeReviewer } from "./code-reviewer.js";
import { spanContextOf } from "./dispatch.js";
import { execute } from "./exec.js";
import type { Frame } from "./frame.js";
import type { Message, Model, ModelReply } from "./model.js";
import { detached } from "./output.js";
import { emitPrompt, hasPromptHooks } from "./prompting.js";
import type { Reading } from "./protocol.js";
import { query, type TranscriptState } from "./query.js";
import type { ContinueResult, ExecResult, FinalResult } from "./repl.js";
import { appended } from "./transcript.js";
import { yieldIfBusy } from "./yield-if-busy.js";

/** Query, read, execute, observe: until the agent returns or throws. */
export async function runLoop(frame: Frame, state: AgentState): Promise<FinalResult> {
  const { protocol, repl, hasHistory } = frame;
  const { transcript, session } = state;
  const cells = state.earlierCode;
  const reviewer = new CodeReviewer(repl, frame.variables, cells);
  const { conversation, isModelWritten } = state.continuation ?? {};
  const isCode = conversation?.isCode;
  async function readingOf(reply: ModelReply, rules: number | undefined): Promise<Reading> {
    const read = await protocol.read(rules ? { ...reply, rules } : reply, repl);
    return "code" in read && !frame.lifetime.ended ? reviewer.review(read, rules) : read;
  }

  for (let emptyReplies = 0; ; ) {
    frame.memory.checkBeforeTurn();
    const reply = await query(spanContextOf(frame), transcript);
    if (reply.program) frame.programTurn = frame.turn;
    if (reply.finish === "filter") {
      throw new ContentFilterError(`The content filter of ${frame.model.id} stopped the reply; reword the inputs.`);
    }

    // When many replies come at once, they queue here, before they take a sandbox engine.
    await yieldIfBusy();
    const { rules } = transcript;
    const reading =
      isCode && !isModelWritten ? { code: reply.text } : await frame.lifetime.race(readingOf(reply, rules));
    const entry = state.beginTurn(reply.text, hasHistory);

    let result: ExecResult;
    if ("code" in reading) {
      emptyReplies = 0;
      entry.code = reading.code;
      result = await execute(frame, session, entry, { rules, cells, onDrop: (name) => reviewer.forget(name) });
      cells.push(reading.code);
    } else if (++emptyReplies < protocol.maxEmptyReplies) {
      entry.error = new SyntaxError(reading.problem);
      result = { kind: "continue", output: "", error: entry.error };
    } else {
      const count = emptyReplies === 1 ? "a reply" : `${emptyReplies} replies in a row`;
      const advice = reply.finish === "length" ? cutOffAdvice(frame.model, reply, transcript) : "try a stronger model";
      throw new NoProgressError(`${frame.model.id} gave ${count} with no code that could run; ${advice}.`, {
        cause: new SyntaxError(reading.problem),
      });
    }
    state.isTurnRunning = false;
    if (isCode && "code" in reading && reading.note) state.notes.push(reading.note);
    if (result.kind !== "continue") return result;
    if (isCode) return result.error ? { kind: "throw", error: result.error } : { kind: "return", value: undefined };
    if (hasHistory) frame.historyLimit.add(entry, result.output, frame.loopLifetime);

    const notes = [...state.notes.splice(0).map((note) => `[${note}]`), ("code" in reading && reading.note) || ""];
    const content = protocol.observe(withNotes(result, notes), { turn: state.turnIndex, history: hasHistory });
    frame.turn++;
    const messages: readonly Message[] = [{ role: "user", content: detached(content) }];
    const observation = hasPromptHooks(frame) ? (await emitPrompt(frame, { messages })).messages : messages;
    // Both at once, because each addition copies the transcript.
    transcript.messages = appended(transcript.messages, [{ role: "assistant", content: reply.text }, ...observation]);
    state.openTurn = undefined;
  }
}

/** Notes are no part of what the code printed, so neither the history nor a journal's comparison has them. */
function withNotes(result: ContinueResult, notes: readonly string[]): ContinueResult {
  if (!notes.some(Boolean)) return result;
  return { ...result, output: `${[result.output.trimEnd(), ...notes].filter(Boolean).join("\n")}\n` };
}

/** Names the limit that cut a reply off. */
function cutOffAdvice(model: Model, { usage }: ModelReply, { ceiling = Infinity }: TranscriptState): string {
  const { maxOutputTokens = Infinity, outputLimit = Infinity } = model;
  const limit = Math.min(ceiling, maxOutputTokens);
  if (limit >= outputLimit || (usage && usage.outputTokens < limit / 2)) {
    return "the last was cut off by the model's own limit or its context window, so lower its reasoningEffort or enlarge the window";
  }
  const setter = limit === maxOutputTokens ? "its maxOutputTokens" : "the ceiling of a budget or another hook";
  return `the last was cut off at ${formatCount(limit)} tokens, reasoning included, by ${setter}, so raise that`;
}
