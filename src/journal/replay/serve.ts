import type { Effects, HookEvent } from "../../core/hook.js";
import type { FinalResult } from "../../core/repl.js";
import { messageOf, toError, UsageError } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import { CallInterruptedError, JournalError } from "../errors.js";
import { applyPatch } from "../patch.js";
import { quote } from "../quote.js";
import { reviveError } from "../stored-errors.js";
import { decode } from "../stored-values.js";
import type { TraceCall, TraceQuery, TraceValue } from "../trace.js";
import type { Follower } from "./cursor.js";
import { difference, placeOf, textOf } from "./difference.js";
import { failedAtModel } from "./outage.js";
import { isStandIn, NO_MODEL } from "./stand-in.js";
import type { Question } from "./turn-record.js";

type Served = Effects<"querySend"> | undefined;

const supply = ({ reply, error }: TraceQuery): Served => ({
  supply: reply ? { ...reply } : error && reviveError(error),
});

/** What the record has for a model call. Gives undefined if the model must be asked. */
export async function serveQuery(follower: Follower, event: HookEvent<"querySend">, asked: Question): Promise<Served> {
  const { running, rules, lenient } = follower;
  const { turn } = event;
  const record = follower.turn(turn);
  const answer = record?.answerTo(asked) ?? (lenient ? record?.takeNearestTo(asked) : undefined);
  if (answer) return supply(answer);

  if (record?.turn.reply !== undefined) {
    const near = record.nearestTo(asked);
    const shown = ({ side, edit }: Question) => textOf(side ?? applyPatch(edit, running.transcript));
    const what = event.side ? "a hook's side call is not recorded" : "hooks have edited the transcript in another way";
    follower.diverge(what + (near ? `:${difference(shown(near), shown(asked))}` : "."), { turn });
  }
  const failure = recordedFailure(follower);
  if (failure) return event.side ? { abort: failure } : { supply: failure };
  if (follower.doomedMs !== undefined) {
    if (await follower.park(follower.doomedMs, event.signal)) return undefined;
    follower.diverge("the run waits for a reply, where the recorded one went on without it.", { turn });
  }
  if (!isStandIn(event.model) || event.supplied) return undefined;
  const message = `${rules.name} has no reply for turn ${turn} of ${placeOf(running)}, and ${NO_MODEL}.`;
  // A parent must not take it for a fault of its child.
  return { abort: running.parent ? new JournalError(message) : new UsageError(message) };
}

/** A child's failure is part of what its parent saw, so it happens again. What goes on gets another try. */
function recordedFailure({ running: { recorded, parent }, rules, goesOn }: Follower): Error | undefined {
  if (recorded?.outcome !== "failed" || !recorded.error || rules.foreign || goesOn) return undefined;
  return parent || failedAtModel(recorded) ? reviveError(recorded.error) : undefined;
}

/** The record of a tool call, if there is one. It is found at once, because a turn cancels a call that is held back. */
export function findCall(follower: Follower, event: HookEvent<"callSend">, argument: TraceValue) {
  const record = follower.rules.foreign ? undefined : follower.turn(event.turn);
  const asked = { ...event, argument };
  const loose = follower.lenient && follower.guards(event.turn);
  const call = record?.calls.take(asked) ?? (loose ? record?.calls.takeThis(record.calls.nearest(asked)) : undefined);
  if (call) record?.reached(call);
  return call;
}

/** The result that a recorded call has, or must be given. Undefined if the tool is to run. */
export function resultOf(follower: Follower, event: HookEvent<"callSend">, call: TraceCall): FinalResult | undefined {
  const { rules } = follower;
  const refused = !call.started && call.outcome === "throw";
  if (rules.liveTools && !refused) return undefined;
  if (call.outcome !== "unfinished") return recordedResult(follower, call);
  return !call.started || event.idempotent ? undefined : interrupted(call);
}

export function recordedResult({ rules }: Follower, call: TraceCall): FinalResult {
  try {
    const value = decode(call.value?.encoded ?? "");
    return call.outcome === "throw" ? { kind: "throw", error: toError(value) } : { kind: "return", value };
  } catch (cause) {
    throw new JournalError(`The result of ${quote(call.name)} in ${rules.name} is damaged: ${messageOf(cause)}.`);
  }
}

export function interrupted(call: TraceCall): FinalResult {
  const message =
    `An earlier run was stopped during this call of ${call.name}, so it may or may not have had its effect. ` +
    "Find out which before you call it again.";
  return { kind: "throw", error: new CallInterruptedError(message) };
}

/** What a call with no recorded result must wait for, if anything. */
export function holdCall(
  follower: Follower,
  event: HookEvent<"callSend">,
  { call, argument }: { call: TraceCall | undefined; argument: TraceValue },
): Promise<void> | undefined {
  const { turn, signal, name } = event;
  const shown = (asked: { name: string; argument: TraceValue }) => `${asked.name}(${asked.argument.preview})`;
  if (call) {
    const patienceMs = call.outcome === "unfinished" ? follower.waitIn(turn) : undefined;
    if (patienceMs === undefined) return undefined;
    return follower.park(patienceMs, signal).then((cancelled) => {
      const what = `the run waits for ${quote(clip(shown(call), 200))}, where the recorded one went on without it.`;
      if (!cancelled) follower.diverge(what, { turn, inCode: true });
    });
  }
  if (!follower.guards(turn)) return undefined;
  return follower.admit(turn, signal, () => {
    const near = follower.turn(turn)?.calls.nearest({ ...event, argument });
    const now = shown({ name, argument });
    if (near && shown(near) === now) return `${quote(clip(now, 200))} is called with other data than was recorded.`;
    return `a tool call is not recorded:${near ? difference(shown(near), now) : ` ${quote(clip(now, 200))}.`}`;
  });
}
