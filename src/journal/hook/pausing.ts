// What `resume` and conversations add to a journal: checkpoints, and pausing for an approval.
import type { Checkpoint } from "../../core/checkpoint.js";
import type { Effects, Hook, HookEvent } from "../../core/hook.js";
import { changedArgument } from "../../hooks/validation/approval.js";
import { holdDeferred } from "../pause/deferred-calls.js";
import { digestOfCall } from "../pause/waiting-calls.js";
import { decode, storeValue } from "../stored-values.js";
import { hasEnded } from "../tree.js";
import type { InvokeEntry, InvokeRegistry } from "./invoke-registry.js";
import type { RunningInvoke } from "./running-invoke.js";

/**
 * Takes a root's checkpoint as a turn begins. It is written at once in a conversation, and in a run that has paused
 * before, since a resume starts from the newest. Otherwise it is kept, and written only if this turn pauses.
 */
export function saveBeforeTurn(
  { running, recorder }: InvokeEntry,
  { turn, mayDefer, checkpoint }: HookEvent<"queryEnter">,
  base: Checkpoint | undefined,
): Promise<void> | undefined {
  const { parent, tree, restored, recorded } = running;
  if (parent || !checkpoint) return undefined;
  running.unwrittenCheckpoint = undefined;
  tree.hasCheckpoints = mayDefer || Boolean(base ?? restored);
  if (turn === restored?.turn) return undefined;
  tree.restoredTurn = undefined;
  if (base ?? restored) return checkpoint().then((saved) => recorder?.checkpoint(saved, base));
  if (!mayDefer || hasEnded(recorded?.turns[turn])) return undefined;
  return checkpoint().then((saved) => {
    running.unwrittenCheckpoint = saved;
  });
}

/**
 * If a call that waited for approval now has another argument, as a hook or a schema may cause, restores the argument
 * that the person was shown. If that was not recorded whole, the call is refused.
 */
export function argumentAsShown(
  { tree }: RunningInvoke,
  event: HookEvent<"callSend">,
): Effects<"callSend"> | undefined {
  const shown = tree.waitingCalls?.shownAs(event.callId);
  if (!shown || shown.digests?.final === digestOfCall(event)) return undefined;
  if (shown.argument.encoded !== undefined) return { argument: decode(shown.argument.encoded) };
  return { supply: { kind: "throw", error: changedArgument(event.name) } };
}

function rootOf(running: RunningInvoke): RunningInvoke {
  let root = running;
  while (root.parent) root = root.parent;
  return root;
}

export const pauseHandlers = (registry: InvokeRegistry): Pick<Hook, "callEnter" | "onDefer"> => ({
  callEnter(event) {
    const entry = registry.entryOf(event);
    if (!entry?.running.tree.hasCheckpoints) return undefined;
    const { running, recorder } = entry;
    const digest = digestOfCall(event);
    const callId = running.tree.waitingCalls?.idFor(event, digest, running.recorded?.turns[event.turn]) ?? event.callId;
    const ownId = callId === event.callId ? undefined : event.callId;
    recorder?.propose(callId, { preview: storeValue(event.argument).preview, digest, ownId });
    return { callId };
  },
  onDefer(event) {
    const entry = registry.entryOf(event);
    if (!entry) return undefined;
    const root = rootOf(entry.running);
    return holdDeferred(entry.running, event, () => {
      if (root.unwrittenCheckpoint) registry.entryOf(root.entered)?.recorder?.checkpoint(root.unwrittenCheckpoint);
      root.unwrittenCheckpoint = undefined;
      return entry.writer?.failure;
    });
  },
});
