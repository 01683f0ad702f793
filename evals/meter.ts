import { ContextOverflowError, type Model, type ModelReply } from "jaz-ts";
import type { ReplyCache } from "./replies.js";
import { CHARS_PER_TOKEN, type Limits, type Stop } from "./runtimes/runtime.js";

export interface Turn {
  readonly depth: number;
  /** What was new to the model: the inputs, or the output of its last turn. */
  readonly read: string;
  readonly reply: string;
  /** Null where the server gave no count. */
  readonly inputTokens: number | null;
  readonly outputTokens: number | null;
}

interface ModelCall<Reply> extends Pick<Turn, "depth" | "read"> {
  /** All that is sent, as JSON. */
  readonly request: unknown;
  /** The length of its text. */
  readonly chars: number;
  ask(): Promise<Reply>;
  summarize(reply: Reply): Omit<Turn, "depth" | "read">;
}

/** Every model call of one attempt goes through its meter, so that all runtimes are counted and limited alike. */
export interface Meter {
  readonly turns: readonly Turn[];
  /** Aborts when a limit ends the attempt, with the `Stop` as its reason. */
  readonly signal: AbortSignal;
  call<Reply>(call: ModelCall<Reply>): Promise<Reply>;
}

export function createMeter({ calls, window = Infinity, repeats = Infinity }: Limits, cache?: ReplyCache): Meter {
  const [turns, controller]: [Turn[], AbortController] = [[], new AbortController()];
  const seen = new Set<string>();
  let [inFlight, repeated] = [0, 0];
  const stop = (reason: Stop) => controller.abort(reason);
  return {
    turns,
    signal: controller.signal,
    async call({ depth, read, request, chars, ask, summarize }) {
      if (turns.length + inFlight >= calls) stop("out of calls");
      if (repeated >= repeats) stop("stuck");
      if (controller.signal.aborted) throw new Error(`The task has ended: ${controller.signal.reason}.`);
      if (chars > window * CHARS_PER_TOKEN) {
        throw new ContextOverflowError(`The request does not fit in the context window of ${window} tokens.`);
      }
      inFlight++;
      const reply = await (cache ? cache(request, ask) : ask()).finally(() => inFlight--);
      const turn = { depth, read, ...summarize(reply) };
      const key = JSON.stringify([read, turn.reply]);
      repeated = seen.has(key) ? repeated + 1 : 0;
      seen.add(key);
      turns.push(turn);
      return reply;
    },
  };
}

export function metered(model: Model, meter: Meter, { window }: Limits): Model {
  return {
    ...model,
    contextWindow: window ?? model.contextWindow,
    complete(request) {
      const { messages, depth } = request;
      const unread = messages.slice(messages.findLastIndex(({ role }) => role !== "user") + 1);
      return meter.call<ModelReply>({
        depth,
        read: unread.map(({ content }) => content).join("\n"),
        request: messages,
        chars: messages.reduce((total, { content }) => total + content.length, 0),
        // Streaming keeps fetch from giving up on a slow local server.
        ask: () => model.complete({ onText() {}, ...request }),
        summarize: ({ text, usage }) => ({
          reply: text,
          inputTokens: usage?.inputTokens ?? null,
          outputTokens: usage?.outputTokens ?? null,
        }),
      });
    },
  };
}
