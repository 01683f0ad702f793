import type { DeferEffects, DeferEvent } from "../../core/hook.js";
import { CallRefusedError, type PausedCall, PausedError } from "../../hooks/errors.js";
import type { RunningInvoke } from "../hook/running-invoke.js";

/** How long a run must have done nothing else before it pauses, so that calls which come together wait together. */
const IDLE_MS = 200;

function isInsideCall(running: RunningInvoke | undefined): boolean {
  for (let at = running; at?.parent; at = at.parent) if (/tool|hook/.test(at.entered.startedBy)) return true;
  return false;
}

/**
 * Holds a call whose approval was put off, until no model call or tool call of its run is in flight. It then calls
 * `beforePause`, and ends the run.
 */
export async function holdDeferred(
  running: RunningInvoke,
  { invokeId, callId, name, argument, indirect, signal }: DeferEvent,
  beforePause: () => Error | undefined,
): Promise<DeferEffects | undefined> {
  if (indirect || isInsideCall(running) || !running.transcriptOpening) {
    const why = "its approval was put off, and a tool or a hook that is running cannot wait for that";
    return { supply: { kind: "throw", error: new CallRefusedError(`The call of ${name} did not run: ${why}.`) } };
  }
  const { stallDetector, deferred } = running.tree;
  const call: PausedCall = { callId, name, argument };
  deferred.add(call);
  stallDetector.liveCalls.delete(invokeId + callId);
  try {
    const wasCancelled = await stallDetector.waitUnlessStalled(IDLE_MS, signal);
    // Nothing is awaited from here on, so no other call can start before the run ends.
    return wasCancelled ? undefined : { abort: beforePause() ?? new PausedError([...deferred]) };
  } finally {
    deferred.delete(call);
  }
}
