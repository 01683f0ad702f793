import { ContentFilterError, NoProgressError } from "../values/errors.js";
import { formatCount } from "../values/text.js";
import { CodeReviewer } from "./code-reviewer.js";
import { spanContextOf } from "./dispatch.js";
import { execute } from "./exec.js";
import type { Frame } from "./frame.js";
import type { Message, Model, ModelReply } from "./model.js";
import { detached } from "./output.js";
import { emitPrompt, hasPromptHooks } from "./prompting.js";
import type { Reading } from "./protocol.js";
import { query, type TranscriptState } from "./query.js";
import type { ContinueResult, ExecResult, FinalResult, HistoryEntry, ReplSession } from "./repl.js";
import { appended, freezeMessages } from "./transcript.js";
import { yieldIfBusy } from "./yield-if-busy.js";

interface LoopStart {
  readonly opening: readonly Message[];
  readonly session: ReplSession;
  /** The agent's `__history__`, unless a hook withheld it. */
  readonly history: HistoryEntry[] | undefined;
}

/** Query, read, execute, observe: until the agent returns or throws. */
export async function runLoop(frame: Frame, { opening, session, history }: LoopStart): Promise<FinalResult> {
  const { protocol, repl } = frame;
  const conversation: TranscriptState = { messages: freezeMessages(opening), opening: opening.length, side: false };
  const reviewer = new CodeReviewer(repl, frame.variables);
  const cells: string[] = [];

  for (let emptyReplies = 0; ; ) {
    frame.memory.checkBeforeTurn();
    const reply = await query(spanContextOf(frame), conversation);
    if (reply.finish === "filter") {
      throw new ContentFilterError(`The content filter of ${frame.model.id} stopped the reply; reword the inputs.`);
    }

    // When many replies come at once, they queue here, before they take a sandbox engine.
    await yieldIfBusy();
    const { rules } = conversation;
    const read = await frame.lifetime.race(protocol.read(rules ? { ...reply, rules } : reply, repl));
    const reading = "code" in read ? await frame.lifetime.race(reviewer.review(read, rules)) : read;
    const entry: HistoryEntry = { reply: reply.text, code: "", output: "", error: undefined };
    // Agent code can change the array, its methods included.
    if (history) history[frame.turn] = entry;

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
      const advice =
        reply.finish === "length" ? cutOffAdvice(frame.model, reply, conversation) : "try a stronger model";
      throw new NoProgressError(`${frame.model.id} gave ${count} with no code that could run; ${advice}.`, {
        cause: new SyntaxError(reading.problem),
      });
    }
    if (result.kind !== "continue") return result;
    if (history) frame.historyLimit.add(entry, result.output, frame.loopLifetime);

    const content = protocol.observe(withNote(result, reading), { turn: frame.turn++, history: history !== undefined });
    const messages: readonly Message[] = [{ role: "user", content: detached(content) }];
    const observation = hasPromptHooks(frame) ? (await emitPrompt(frame, { messages })).messages : messages;
    // Both at once, because each addition copies the transcript.
    conversation.messages = appended(conversation.messages, [
      { role: "assistant", content: reply.text },
      ...observation,
    ]);
  }
}

/** The note is no part of what the code printed, so neither the history nor a journal's comparison has it. */
function withNote(result: ContinueResult, reading: Reading): ContinueResult {
  if (!("code" in reading) || !reading.note) return result;
  const printed = result.output.trimEnd();
  return { ...result, output: `${printed && `${printed}\n`}${reading.note}\n` };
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
