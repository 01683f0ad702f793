import { inspectShort } from "../values/inspect-short.js";
import type { HookEvent, TextEvent } from "./hook.js";
import type { Usage } from "./model.js";
import type { ExecResult } from "./repl.js";

interface Place {
  readonly invokeId: string;
  /** Absent for the root. */
  readonly parentId?: string;
  readonly depth: number;
  readonly turn: number;
  readonly time: number;
}

interface Ending {
  readonly outcome: "completed" | "aborted" | "failed";
  /** Why the span did not complete, or the error in its result. */
  readonly error?: { readonly name: string; readonly message: string };
}

interface Finish extends Ending {
  readonly kind?: ExecResult["kind"];
  /** A short rendering of the returned value. */
  readonly value?: string;
}

type Details =
  | { readonly type: "invokeEnter"; readonly key?: string; readonly inputs: Readonly<Record<string, string>> }
  | ({ readonly type: "invokeExit" } & Finish)
  | { readonly type: "querySend"; readonly attempt: number; readonly model: string }
  | { readonly type: "queryRetry"; readonly attempt: number; readonly waitMs: number; readonly error: Ending["error"] }
  | ({
      readonly type: "queryExit";
      readonly attempt: number;
      readonly usage?: Usage;
      readonly costUsd?: number;
    } & Ending)
  | { readonly type: "execSend"; readonly code: string }
  | ({ readonly type: "execExit"; readonly output: string } & Finish)
  | { readonly type: "callSend"; readonly name: string; readonly callId: string; readonly argument: string }
  | ({ readonly type: "callExit"; readonly name: string; readonly callId: string } & Finish);

/** What a `Run` yields: plain JSON, with no live value, stack trace or key. */
export type RunEvent = (Place & Details) | TextEvent;

const brief = (error: Error | undefined) => error && { name: String(error.name), message: String(error.message) };

function finish({ outcome, result, error }: HookEvent<"invokeExit" | "execExit" | "callExit">): Finish {
  if (result?.kind === "return") return { outcome, kind: "return", value: inspectShort(result.value) };
  return { outcome, kind: result?.kind, error: brief(error ?? result?.error) };
}

function detailsOf(event: HookEvent): Details | undefined {
  switch (event.type) {
    case "invokeEnter": {
      const inputs = Object.entries(event.inputs).map(([name, value]) => [name, inspectShort(value)]);
      return { type: event.type, key: event.key, inputs: Object.fromEntries(inputs) };
    }
    case "invokeExit":
      return { type: event.type, ...finish(event) };
    case "querySend":
      return { type: event.type, attempt: event.attempt, model: event.model.id };
    case "queryRetry":
      return { type: event.type, attempt: event.attempt, waitMs: event.waitMs, error: brief(event.error) };
    case "queryExit": {
      const { type, attempt, outcome, original } = event;
      return { type, attempt, outcome, error: brief(event.error), usage: original?.usage, costUsd: original?.costUsd };
    }
    case "execSend":
      return { type: event.type, code: event.code };
    case "execExit":
      return { type: event.type, output: event.output, ...finish(event) };
    case "callSend":
      return { type: event.type, name: event.name, callId: event.callId, argument: inspectShort(event.argument) };
    case "callExit":
      return { type: event.type, name: event.name, callId: event.callId, ...finish(event) };
    default:
      return undefined;
  }
}

export function toRunEvent(event: HookEvent): RunEvent | undefined {
  const details = detailsOf(event);
  const { invokeId, parentId, depth, turn, time } = event;
  // The round trip drops undefined fields, so an event equals what a browser makes of it.
  return details && JSON.parse(JSON.stringify({ ...details, invokeId, parentId, depth, turn, time }));
}
