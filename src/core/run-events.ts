import { boundedJson, type JsonValue } from "../values/bounded-json.js";
import { inspectShort } from "../values/inspect-short.js";
import type { PropertyFilter } from "../values/preview-context.js";
import type { HookEvent, TextEvent } from "./hook.js";
import type { Usage } from "./model.js";
import type { ExecResult } from "./repl.js";

interface RunEventBase {
  readonly invokeId: string;
  /** Absent for the root. */
  readonly parentId?: string;
  readonly depth: number;
  readonly turn: number;
  readonly time: number;
  /** The model's reply or the tool's result came from a journal. The code of such a reply is running again. */
  readonly replayed?: true;
}

interface RunEventEnding {
  readonly outcome: "completed" | "aborted" | "failed";
  /** Why the span did not complete, or the error in its result. */
  readonly error?: { readonly name: string; readonly message: string };
}

interface RunEventResult extends RunEventEnding {
  readonly kind?: ExecResult["kind"];
  /** A short rendering of the returned value. */
  readonly value?: string;
  /** All of the value, unless it is too large. */
  readonly valueJson?: JsonValue;
}

type RunEventDetails =
  | { readonly type: "invokeEnter"; readonly key?: string; readonly inputs: Readonly<Record<string, string>> }
  | ({ readonly type: "invokeExit" } & RunEventResult)
  | { readonly type: "querySend"; readonly attempt: number; readonly model: string }
  | {
      readonly type: "queryRetry";
      readonly attempt: number;
      readonly waitMs: number;
      readonly error: RunEventEnding["error"];
    }
  | ({
      readonly type: "queryExit";
      readonly attempt: number;
      readonly usage?: Usage;
      readonly costUsd?: number;
    } & RunEventEnding)
  | { readonly type: "execSend"; readonly code: string }
  | ({ readonly type: "execExit"; readonly output: string } & RunEventResult)
  | {
      readonly type: "callSend";
      readonly name: string;
      readonly callId: string;
      readonly argument: string;
      /** All of the argument, unless it is too large. */
      readonly argumentJson?: JsonValue;
    }
  | ({ readonly type: "callExit"; readonly name: string; readonly callId: string } & RunEventResult);

/** What a `Run` yields: plain JSON, with no live value, stack trace or key. */
export type RunEvent = (RunEventBase & RunEventDetails) | TextEvent;

const MAX_JSON_CHARS = 100_000;

const summaryOf = (error: Error | undefined) => error && { name: String(error.name), message: String(error.message) };

function detailsOf(event: HookEvent, hides: PropertyFilter | undefined): RunEventDetails | undefined {
  const preview = (value: unknown) => inspectShort(value, undefined, hides);
  const json = (value: unknown) => boundedJson(value, MAX_JSON_CHARS, { hides });
  const resultOf = ({ outcome, result, error }: HookEvent<"invokeExit" | "execExit" | "callExit">): RunEventResult =>
    result?.kind === "return"
      ? { outcome, kind: "return", value: preview(result.value), valueJson: json(result.value) }
      : { outcome, kind: result?.kind, error: summaryOf(error ?? result?.error) };

  switch (event.type) {
    case "invokeEnter": {
      const inputs = Object.entries(event.inputs).map(([name, value]) => [name, preview(value)]);
      return { type: event.type, key: event.key, inputs: Object.fromEntries(inputs) };
    }
    case "invokeExit":
      return { type: event.type, ...resultOf(event) };
    case "querySend":
      return { type: event.type, attempt: event.attempt, model: event.model.id };
    case "queryRetry":
      return { type: event.type, attempt: event.attempt, waitMs: event.waitMs, error: summaryOf(event.error) };
    case "queryExit": {
      const { type, attempt, outcome, original } = event;
      return {
        type,
        attempt,
        outcome,
        error: summaryOf(event.error),
        usage: original?.usage,
        costUsd: original?.costUsd,
      };
    }
    case "execSend":
      return { type: event.type, code: event.code };
    case "execExit":
      return { type: event.type, output: event.output, ...resultOf(event) };
    case "callSend": {
      const { type, name, callId, argument } = event;
      return { type, name, callId, argument: preview(argument), argumentJson: json(argument) };
    }
    case "callExit":
      return { type: event.type, name: event.name, callId: event.callId, ...resultOf(event) };
    default:
      return undefined;
  }
}

/** Returns a function that is given each event of a run, and says whether its span was replayed. */
export function replayTracker(): (event: HookEvent) => boolean {
  /** Model calls and tool calls by their ids, and invokes whose current turn has a replayed reply. */
  const replayed = new Set<string>();
  const mark = (id: string, isReplayed = false) => {
    if (isReplayed) replayed.add(id);
    else replayed.delete(id);
    return isReplayed;
  };
  return (event) => {
    switch (event.type) {
      case "querySend":
        if (!event.side) mark(event.invokeId, event.replayed);
        return mark(event.queryId, event.replayed);
      case "queryExit":
        return replayed.delete(event.queryId);
      case "execSend":
      case "execExit":
        return replayed.has(event.invokeId);
      case "callSend":
        return mark(event.callId, event.replayed);
      case "callExit":
        return replayed.delete(event.callId);
      case "invokeExit":
        return mark(event.invokeId, false);
      default:
        return false;
    }
  };
}

export function toRunEvent(event: HookEvent, isReplayed: boolean, hides?: PropertyFilter): RunEvent | undefined {
  const details = detailsOf(event, hides);
  const { invokeId, parentId, depth, turn, time } = event;
  const base = { invokeId, parentId, depth, turn, time, replayed: isReplayed || undefined };
  // The round trip drops undefined fields, so an event equals what a browser makes of it.
  return details && JSON.parse(JSON.stringify({ ...details, ...base }));
}
