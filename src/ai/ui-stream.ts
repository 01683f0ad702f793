import type { UIMessage, UIMessageChunk } from "ai";
import { StaleAnswerError } from "../conversation/errors.js";
import type { RunEvent } from "../core/run-events.js";
import { hiddenIn, type Run } from "../core/stream.js";
import { checkType } from "../hooks/checks.js";
import { PausedError } from "../hooks/errors.js";
import { toError, UsageError } from "../values/errors.js";
import { checkKeys } from "../values/options.js";
import { shownParts } from "./shown-parts.js";
import { ToolParts } from "./tool-parts.js";
import { answerPart, outcomeText } from "./ui-parts.js";

export interface UIStreamOptions {
  /**
   * Gets each error of the run, a model call, a turn or a tool call. The client is sent the string that it returns, or else
   * a fixed text. Default: the run's own error goes to `console.error`.
   */
  // biome-ignore lint/suspicious/noConfusingVoidType: only `void` admits a function without a return statement
  onError?(error: Error): string | undefined | void;
  /** The client's message that a resumed run goes on with, so that its parts are updated and not repeated. */
  message?: Pick<UIMessage, "parts">;
}

function textFrom(onError: UIStreamOptions["onError"], error: Error): string | undefined {
  try {
    const text: unknown = onError?.(error);
    if (text instanceof Promise) text.catch(console.error);
    return typeof text === "string" ? text : undefined;
  } catch (thrown) {
    console.error(thrown);
    return undefined;
  }
}

function* answerChunks(run: Run<unknown>, value: unknown): Generator<UIMessageChunk, void> {
  const part = answerPart(value, hiddenIn(run));
  if (part.type !== "text") return yield part;
  const id = "answer";
  yield { type: "text-start", id };
  yield { type: "text-delta", id, delta: part.text };
  yield { type: "text-end", id };
}

const STALE_TEXT = "That request was answered or cancelled earlier. Reload to see what happened.";

/** Errors are recognized by name, since a message that has already ended rejects with a copy revived from the store. */
function* failureChunks(error: Error, { onError = console.error }: UIStreamOptions): Generator<UIMessageChunk, void> {
  const outcome = error.name === "CancelledError" ? "cancelled" : "failed";
  const chosen = error instanceof StaleAnswerError ? STALE_TEXT : outcome === "failed" && textFrom(onError, error);
  const text = chosen || outcomeText(outcome, error.name);
  yield { type: "data-outcome", data: { outcome, text } };
  yield { type: "error", errorText: text };
}

/** Whether the message is still paused after this error, so that the same answers may work later. */
const leavesMessageOpen = (error: Error) =>
  /^(Store|ConversationBusy|Usage)Error$/.test(error.name) && !(error instanceof StaleAnswerError);

async function* chunksOf(
  run: Run<unknown>,
  events: AsyncIterator<RunEvent>,
  options: UIStreamOptions,
): AsyncGenerator<UIMessageChunk, void> {
  const parts = new ToolParts(shownParts(options.message?.parts), (error) => textFrom(options.onError, error));
  yield { type: "start" };
  try {
    for await (const event of { [Symbol.asyncIterator]: () => events }) yield* parts.add(event);
    const value = await run.result;
    yield* parts.end("accepted");
    yield* answerChunks(run, value);
    yield { type: "finish", finishReason: "stop" };
  } catch (error) {
    if (error instanceof PausedError) {
      yield* parts.pause(error.calls, hiddenIn(run));
      return yield { type: "finish", finishReason: "tool-calls" };
    }
    const failure = toError(error);
    yield* parts.end(leavesMessageOpen(failure) ? "undelivered" : "unknown");
    yield* failureChunks(failure, options);
  }
}

/**
 * A run as the chunks of one assistant message of the AI SDK. Cancelling the stream cancels the run.
 *
 * @example
 * return createUIMessageStreamResponse({ stream: toUIMessageStream(stream({ task, orders })) });
 */
export function toUIMessageStream(run: Run<unknown>, options: UIStreamOptions = {}): ReadableStream<UIMessageChunk> {
  if (typeof run?.[Symbol.asyncIterator] !== "function") {
    throw new UsageError("toUIMessageStream takes a Run, which stream() gives; invoke() and send() give a promise.");
  }
  checkKeys("toUIMessageStream", options, ["onError", "message"]);
  checkType("onError", options.onError, "function");
  const events = run[Symbol.asyncIterator]();
  const chunks = chunksOf(run, events, options);
  let isCancelled = false;
  return new ReadableStream({
    async pull(controller) {
      const next = await chunks.next();
      if (isCancelled) return;
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
    // The generator's own `return` would first wait for the next event, which may be a long model call away.
    async cancel() {
      isCancelled = true;
      await events.return?.();
    },
  });
}
