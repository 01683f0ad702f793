// Turns the events of a run into tool parts: one for the code of each turn, and one for each tool call.
//
// They are all in one step, because the client cannot change the input of a part in an earlier step, and sub-invokes
// write their code at the same time.
import { randomUUID } from "node:crypto";
import type { UIMessageChunk } from "ai";
import type { RunEvent } from "../core/run-events.js";
import type { PausedCall } from "../hooks/errors.js";
import type { JsonValue } from "../values/bounded-json.js";
import type { PropertyFilter } from "../values/preview-context.js";
import type { ShownPart } from "./shown-parts.js";
import { CODE_TOOL, isDynamic, shownArgument } from "./ui-parts.js";

type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;
type EventError = EventOf<"callExit">["error"];
type Chunks = Generator<UIMessageChunk, void>;

/** A client keeps every part, and by default posts them all again with each message. */
const MAX_PARTS = 500;
const MAX_JSON_CHARS = 1_000_000;
const UNFINISHED = "It did not finish.";
// Nothing may suggest that a call which has had its effect should be made again.
const CALL_CUT_OFF = "The call was cut off, and may have had its effect.";
const CALL_NOT_SEEN = "The result is not known here. The call may have run in an earlier request.";

/** Marks a call as run by the server, so that the client neither runs it nor posts its result. */
const BY_SERVER = { providerExecuted: true };

const isPause = ({ outcome, error }: EventOf<"execExit" | "callExit">) =>
  outcome !== "completed" && error?.name === "PausedError";

const metadataOf = ({ depth, replayed }: EventOf<"execSend" | "callSend">) => ({
  providerMetadata: { jaz: { depth, ...(replayed && { replayed }) } },
});

/** Tracks the tool parts of one reply. Each method yields the chunks to send to the client. */
export class ToolParts {
  /** The parts of this stream that have yet to get their last state. */
  readonly #open = new Map<string, { readonly isCall: boolean; readonly depth?: number }>();
  /** The client's parts that this stream has not touched. */
  readonly #untouched: Map<string, ShownPart>;
  readonly #refused: ReadonlySet<string>;
  /** The part for each invoke's current turn, with the `reply` so far until its code runs. */
  readonly #turns = new Map<string, { readonly id: string; reply?: string }>();
  #partCount = 0;
  #jsonChars = 0;
  #omitted = 0;

  constructor(
    shown: readonly ShownPart[],
    private readonly errorText: (error: Error) => string | undefined,
  ) {
    this.#untouched = new Map(shown.map((part) => [part.id, part]));
    this.#refused = new Set(shown.filter(({ answer }) => answer && answer.value !== true).map(({ id }) => id));
  }

  *add(event: RunEvent): Chunks {
    switch (event.type) {
      case "text":
        return yield* this.#write(event);
      case "queryExit":
        if (event.outcome !== "completed") yield* this.#dropReply(event, "The reply broke off.");
        return;
      case "queryRetry":
        this.#report(event.error);
        return yield { type: "data-retry", data: { attempt: event.attempt, waitMs: event.waitMs } };
      case "querySend":
      case "invokeExit":
        return yield* this.#dropReply(event, "The reply had no code that could run.");
      case "execSend":
        return yield* this.#startCode(event);
      case "execExit":
        return yield* this.#endCode(event);
      case "callSend":
        return yield* this.#startCall(event);
      case "callExit":
        return yield* this.#endCall(event);
    }
  }

  /** Gives every part a state that lets the client go on: it posts its answers only once no part is running. */
  *pause(calls: readonly PausedCall[], hides: PropertyFilter | undefined): Chunks {
    for (const call of calls) {
      const { callId: toolCallId, name } = call;
      const { input, isPartial } = shownArgument(call, hides);
      const providerMetadata = { jaz: { depth: this.#open.get(toolCallId)?.depth, isPartial } };
      this.#open.delete(toolCallId);
      this.#untouched.delete(toolCallId);
      // Early releases of version 6 do not post the answer for a part that is marked as the provider's.
      const tool = { toolName: name, dynamic: isDynamic(name), providerExecuted: false };
      yield { type: "tool-input-available", toolCallId, input, providerMetadata, ...tool };
      yield { type: "tool-approval-request", toolCallId, approvalId: toolCallId };
    }
    for (const [id, { isCall }] of this.#open) if (!isCall) yield this.#succeed(id, { ending: "paused" });
    yield* this.end("accepted");
  }

  /**
   * Ends every open part. A client posts an answer again if its part is left without a result, so the client's own
   * parts are left open only if the answers were `undelivered`.
   */
  *end(answers: "accepted" | "unknown" | "undelivered"): Chunks {
    for (const { id, isOpen, code } of answers === "undelivered" ? [] : this.#untouched.values()) {
      if (!isOpen) continue;
      if (answers === "accepted" && this.#refused.has(id)) yield { type: "tool-output-denied", toolCallId: id };
      else yield this.#fail(id, code === undefined ? CALL_NOT_SEEN : "Its end is not known here.");
    }
    for (const [id, { isCall }] of this.#open) yield this.#fail(id, isCall ? CALL_CUT_OFF : UNFINISHED);
    if (this.#omitted > 0) yield { type: "data-omitted", data: { count: this.#omitted } };
  }

  /** Counts a new part, and says whether there is room for it. */
  #admit(): boolean {
    return ++this.#partCount <= MAX_PARTS;
  }

  #bounded(json: JsonValue | undefined, preview: string | undefined): JsonValue | undefined {
    if (json === undefined || this.#jsonChars > MAX_JSON_CHARS) return preview;
    this.#jsonChars += JSON.stringify(json).length;
    return json;
  }

  #succeed(toolCallId: string, output: unknown): UIMessageChunk {
    this.#open.delete(toolCallId);
    return { type: "tool-output-available", toolCallId, output, ...BY_SERVER };
  }

  #fail(toolCallId: string, errorText: string): UIMessageChunk {
    this.#open.delete(toolCallId);
    return { type: "tool-output-error", toolCallId, errorText, ...BY_SERVER };
  }

  #failAs(id: string, error: EventError, defaultText: string): UIMessageChunk {
    return this.#fail(id, this.#report(error) ?? defaultText);
  }

  /** Gives the text that the server has chosen for an error, if any. */
  #report(error: EventError): string | undefined {
    if (!error || error.name === "CancelledError") return undefined;
    return this.errorText(Object.assign(new Error(error.message), { name: error.name }));
  }

  *#write({ invokeId, delta }: EventOf<"text">): Chunks {
    let turn = this.#turns.get(invokeId);
    if (!turn) {
      if (!this.#admit()) return;
      turn = { id: randomUUID(), reply: "" };
      this.#turns.set(invokeId, turn);
      this.#open.set(turn.id, { isCall: false });
      yield { type: "tool-input-start", toolCallId: turn.id, toolName: CODE_TOOL, ...BY_SERVER };
      yield { type: "tool-input-delta", toolCallId: turn.id, inputTextDelta: '{"code":"' };
    }
    turn.reply += delta;
    yield { type: "tool-input-delta", toolCallId: turn.id, inputTextDelta: JSON.stringify(delta).slice(1, -1) };
  }

  *#dropReply({ invokeId }: RunEvent, why: string): Chunks {
    const turn = this.#turns.get(invokeId);
    if (turn?.reply === undefined) return;
    this.#turns.delete(invokeId);
    const tool = { toolName: CODE_TOOL, ...BY_SERVER };
    yield { type: "tool-input-available", toolCallId: turn.id, input: { code: turn.reply }, ...tool };
    yield this.#fail(turn.id, why);
  }

  /** A turn that runs again keeps the part that the client has for it. */
  #takeShown(code: string): string | undefined {
    const same = [...this.#untouched.values()].filter((part) => part.code === code);
    const id = (same.find(({ isOpen }) => isOpen) ?? same[0])?.id;
    if (id !== undefined) this.#untouched.delete(id);
    return id;
  }

  *#startCode(event: EventOf<"execSend">): Chunks {
    const { invokeId, code, replayed } = event;
    const known = this.#turns.get(invokeId)?.id ?? (replayed && this.#takeShown(code));
    if (known === undefined && !this.#admit()) return void this.#omitted++;
    const toolCallId = known ?? randomUUID();
    this.#turns.set(invokeId, { id: toolCallId });
    this.#open.set(toolCallId, { isCall: false });
    const tool = { toolName: CODE_TOOL, ...BY_SERVER, ...metadataOf(event) };
    yield { type: "tool-input-available", toolCallId, input: { code }, ...tool };
  }

  *#endCode(event: EventOf<"execExit">): Chunks {
    yield* this.#dropReply(event, "It did not run.");
    const turn = this.#turns.get(event.invokeId);
    this.#turns.delete(event.invokeId);
    if (!turn || isPause(event)) return;
    if (!event.error) return yield this.#succeed(turn.id, { ending: event.kind });
    yield this.#failAs(turn.id, event.error, event.outcome === "completed" ? "The code failed." : UNFINISHED);
  }

  *#startCall(event: EventOf<"callSend">): Chunks {
    const { callId: toolCallId, name } = event;
    if (!this.#untouched.delete(toolCallId) && !this.#admit()) return void this.#omitted++;
    this.#open.set(toolCallId, { isCall: true, depth: event.depth });
    const input = this.#bounded(event.argumentJson, event.argument);
    const tool = { toolName: name, dynamic: isDynamic(name), ...BY_SERVER, ...metadataOf(event) };
    yield { type: "tool-input-available", toolCallId, input, ...tool };
  }

  *#endCall(event: EventOf<"callExit">): Chunks {
    const { callId, error } = event;
    if (!this.#open.has(callId) || isPause(event)) return;
    if (!error) return yield this.#succeed(callId, this.#bounded(event.valueJson, event.value));
    if (event.outcome !== "completed" || error.name === "CallInterruptedError")
      return yield this.#failAs(callId, error, CALL_CUT_OFF);
    if (error.name !== "CallRefusedError") return yield this.#failAs(callId, error, "The call failed.");
    // A page expects a denied part to have an approval, which only a person's answer gives it.
    if (!this.#refused.has(callId)) return yield this.#failAs(callId, error, "The call was refused.");
    this.#open.delete(callId);
    yield { type: "tool-output-denied", toolCallId: callId };
  }
}
