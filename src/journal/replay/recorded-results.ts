import type { Effects, HookEvent } from "../../core/hook.js";
import { REPLY_RULES } from "../../core/protocol.js";
import type { FinalResult } from "../../core/repl.js";
import { messageOf, toError, UsageError } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import { CallInterruptedError, JournalError } from "../errors.js";
import { HEAP_SIZE_ADVICE } from "../heap-guard.js";
import { applyPatch } from "../patch.js";
import { quote } from "../quote.js";
import { reviveError } from "../stored-errors.js";
import { decode } from "../stored-values.js";
import type { TraceCall, TraceQuery, TraceValue } from "../trace.js";
import type { ReplayCursor } from "./cursor.js";
import { describeInvoke, difference, textOf } from "./difference.js";
import { isPlaceholderModel, NO_MODEL } from "./placeholder-model.js";
import { failedAtModel, type QueryIdentity } from "./turn-record.js";

type QueryEffects = Effects<"querySend"> | undefined;

const supply = ({ reply, rules = 1, error }: TraceQuery): QueryEffects => ({
  supply: reply ? { ...reply, ...(rules < REPLY_RULES && { rules }) } : error && reviveError(error),
});

/** Supplies the recorded reply or failure for a model call. Returns undefined if the model must be asked. */
export async function replayQuery(
  cursor: ReplayCursor,
  event: HookEvent<"querySend">,
  asked: QueryIdentity,
): Promise<QueryEffects> {
  const { running, rules, ignoresDivergence } = cursor;
  const { turn } = event;
  const record = cursor.turn(turn);
  // In a restored turn the nearest reply will do, since a hook that saves no state may now edit the transcript
  // differently.
  const isLoose = ignoresDivergence || (running.tree.restoredTurn && !event.side);
  const answer = record?.takeQuery(asked) ?? (isLoose ? record?.takeNearestQuery(asked) : undefined);
  if (answer) return supply(answer);

  if (record?.turn.reply !== undefined) {
    const near = record.nearestQuery(asked);
    const shown = ({ side, edit }: QueryIdentity) => textOf(side ?? applyPatch(edit, running.transcript));
    const what = event.side ? "a hook's side call is not recorded" : "hooks have edited the transcript in another way";
    cursor.diverge(what + (near ? `:${difference(shown(near), shown(asked))}` : "."), { turn });
  }
  const failure = recordedFailure(cursor);
  if (failure) return event.side ? { abort: failure } : { supply: failure };
  if (cursor.cancelWaitMs !== undefined) {
    if (await cursor.awaitCancellation(cursor.cancelWaitMs, event.signal)) return undefined;
    cursor.diverge("the run waits for a reply, where the recorded one went on without it.", { turn });
  }
  if (!isPlaceholderModel(event.model) || event.supplied) return undefined;
  const message = `${rules.name} has no reply for turn ${turn} of ${describeInvoke(running)}, and ${NO_MODEL}.`;
  // A `JournalError` is fatal, so the parent's code cannot catch it as an ordinary failure of its child.
  return { abort: running.parent ? new JournalError(message) : new UsageError(message) };
}

/** A child's failure is repeated, because its parent saw it. An invoke with `mayRetry` gets another try instead. */
function recordedFailure({ running: { recorded, parent }, rules, mayRetry }: ReplayCursor): Error | undefined {
  if (recorded?.outcome !== "failed" || !recorded.error || rules.foreign || mayRetry) return undefined;
  return parent || failedAtModel(recorded) ? reviveError(recorded.error) : undefined;
}

/** Takes the record of a tool call, if any. Synchronous, because a turn that ends cancels a call that is held back. */
export function takeRecordedCall(cursor: ReplayCursor, event: HookEvent<"callSend">, argument: TraceValue) {
  const record = cursor.rules.foreign ? undefined : cursor.turn(event.turn);
  const asked = { ...event, argument };
  const loose = cursor.ignoresDivergence && cursor.expectsRecord(event.turn);
  const call = record?.calls.take(asked) ?? (loose ? record?.calls.takeRecord(record.calls.nearest(asked)) : undefined);
  if (call) record?.markReplayed(call);
  return call;
}

/** The result to supply for a recorded call. Undefined if the tool is to run. */
export function suppliedResult(
  cursor: ReplayCursor,
  event: HookEvent<"callSend">,
  call: TraceCall,
): FinalResult | undefined {
  const { rules } = cursor;
  const refused = !call.started && call.outcome === "throw";
  if (rules.liveTools && !refused) return undefined;
  if (call.outcome !== "unfinished") return recordedResult(cursor, call);
  return !call.started || event.idempotent ? undefined : interruptedResult(call);
}

export function recordedResult({ rules, running }: ReplayCursor, call: TraceCall): FinalResult {
  const encoded = call.value?.encoded ?? "";
  if (!running.tree.decodedGuard.add(encoded.length)) {
    throw new JournalError(`Replaying ${rules.name} does not fit in memory; ${HEAP_SIZE_ADVICE}.`);
  }
  try {
    const value = decode(encoded);
    return call.outcome === "throw" || call.unstored
      ? { kind: "throw", error: toError(value) }
      : { kind: "return", value };
  } catch (cause) {
    throw new JournalError(`The result of ${quote(call.name)} in ${rules.name} is damaged: ${messageOf(cause)}.`);
  }
}

export function interruptedResult(call: TraceCall): FinalResult {
  const message =
    `An earlier run was stopped during this call of ${call.name}, so it may or may not have had its effect. ` +
    "Find out which before you call it again.";
  return { kind: "throw", error: new CallInterruptedError(message) };
}

/** Returns a promise if a call with no recorded result must wait, for its cancellation or for earlier effects. */
export function holdCall(
  cursor: ReplayCursor,
  event: HookEvent<"callSend">,
  { call, argument }: { call: TraceCall | undefined; argument: TraceValue },
): Promise<void> | undefined {
  const { turn, signal, name } = event;
  const shown = (asked: { name: string; argument: TraceValue }) => `${asked.name}(${asked.argument.preview})`;
  if (call) {
    const stallTimeoutMs = call.outcome === "unfinished" ? cursor.cancelWaitIn(turn) : undefined;
    if (stallTimeoutMs === undefined) return undefined;
    return cursor.awaitCancellation(stallTimeoutMs, signal).then((cancelled) => {
      const what = `the run waits for ${quote(clip(shown(call), 200))}, where the recorded one went on without it.`;
      if (!cancelled) cursor.diverge(what, { turn, inCode: true });
    });
  }
  if (!cursor.expectsRecord(turn)) return undefined;
  return cursor.admitUnrecorded(turn, signal, () => {
    const near = cursor.turn(turn)?.calls.nearest({ ...event, argument });
    const now = shown({ name, argument });
    if (near && shown(near) === now) return `${quote(clip(now, 200))} is called with other data than was recorded.`;
    return `a tool call is not recorded:${near ? difference(shown(near), now) : ` ${quote(clip(now, 200))}.`}`;
  });
}
