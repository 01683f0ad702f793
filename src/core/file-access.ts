import { toError } from "../values/errors.js";
import { eventAt, runSyncCallback, type SpanContext } from "./dispatch.js";
import { type InstalledHook, type InvokeContext, initiatorOf } from "./frame.js";
import type { FileEffects, FileEvent } from "./hook.js";
import type { FileAccess, FinalResult } from "./repl.js";

/** Makes one use of the agent's file API, as the `onFile` handlers of the hooks allow. */
export function useFile(context: InvokeContext, access: FileAccess, perform: () => unknown): unknown {
  const { position, skipped } = context;
  // A function that the agent handed out goes on working after its run, where there are no hooks.
  if (!position || position.frame.lifetime.ended) return perform();
  const { frame, turn, lifetime } = position;
  const span: SpanContext = { frame, turn: turn?.index, lifetime: frame.lifetime, skipped };
  const indirect = !turn || lifetime.ended || initiatorOf(context) !== undefined;
  const listeners: [InstalledHook, Required<FileEffects>["onResult"]][] = [];
  let result: FinalResult | undefined;
  let facts: FileAccess | undefined;
  for (const installed of frame.hooks) {
    const { hook } = installed;
    if (!hook.onFile || skipped.includes(hook) || frame.lifetime.ended) continue;
    facts ??= { ...access };
    const event = eventAt(span, "file", { ...facts, indirect, supplied: result !== undefined }) as FileEvent;
    const effects = runSyncCallback<FileEffects>(span, installed, "onFile", () => hook.onFile?.(event));
    result ??= effects?.supply;
    if (effects?.onResult) listeners.push([installed, effects.onResult]);
  }
  // A hook may have ended the invoke, or only the turn.
  const stoppedBy = frame.lifetime.reason ?? (indirect ? undefined : lifetime.reason);
  result = stoppedBy ? undefined : (result ?? attempt(perform));
  for (const [installed, onResult] of listeners) runSyncCallback(span, installed, "onResult", () => onResult(result));
  frame.lifetime.check();
  if (result?.kind !== "return") throw result?.error ?? stoppedBy;
  return result.value;
}

function attempt(perform: () => unknown): FinalResult {
  try {
    return { kind: "return", value: perform() };
  } catch (thrown) {
    return { kind: "throw", error: toError(thrown) };
  }
}
