import { isThenable } from "../values/kinds.js";
import { cached } from "../values/once.js";
import { performance } from "../values/real-time.js";
import { sharedState } from "../values/shared-state.js";
import { eventAt, hookFailed, runHookCallback, type SpanContext } from "./dispatch.js";
import type { InstalledHook } from "./frame.js";
import type { FieldsOf, HookEvent, Permit, QueryGate, QueryOutcome } from "./hook.js";

/** The age of each gate, fixed when it is first met. Every copy of the package goes by the same ages. */
const gateOrder = sharedState("gateOrder", () => ({
  ages: new WeakMap<QueryGate, readonly [createdAt: number, tieBreaker: number]>(),
  count: 0,
}));

const ageOf = (gate: QueryGate) =>
  cached(gateOrder.ages, gate, () => [gate.createdAt || performance.now(), gateOrder.count++] as const);

/** Slots come first, and newer slots before older ones, which are usually shared more widely. */
function compareGates(a: QueryGate, b: QueryGate): number {
  if (a.kind !== b.kind) return a.kind === "slot" ? -1 : 1;
  const [ageA, ageB] = [ageOf(a), ageOf(b)];
  return (ageA[0] - ageB[0] || ageA[1] - ageB[1]) * (a.kind === "slot" ? -1 : 1);
}

/** Acquires a permit for one model call from the gate of each hook. A refusal ends the span's lifetime. */
export async function acquirePermits(
  span: SpanContext,
  fields: () => FieldsOf<"querySend">,
  lowerCeiling: (permit: Pick<Permit, "maxOutputTokens">) => void,
): Promise<void> {
  const gates = span.frame.hooks.flatMap((installed) => {
    const gate = installed.hook.queryGate;
    return gate && !span.skipped.includes(installed.hook) ? [{ installed, gate }] : [];
  });
  // New gates get their ages in the order of their hooks, not in the order in which the sort compares them.
  for (const { gate } of gates) ageOf(gate);
  for (const { installed, gate } of gates.sort((a, b) => compareGates(a.gate, b.gate))) {
    const event = eventAt(span, "querySend", fields()) as HookEvent<"querySend">;
    // The release is arranged on the gate's own promise, so that a permit granted after a cancellation goes back too.
    const hold = (answer: unknown) => releaseWhenSettled(installed, event, answer);
    const permit = await runHookCallback<Permit>(span, installed, "acquire", () => {
      const answer = gate.acquire(event);
      return isThenable(answer) ? answer.then(hold) : hold(answer);
    });
    if (span.lifetime.ended) return;
    if (permit) lowerCeiling(permit);
  }
}

/** Drops the error of a cancelled call, because it says nothing of what the provider did with the call. */
export const outcomeForBilling = (outcome: QueryOutcome, signal: AbortSignal): QueryOutcome =>
  signal.aborted ? { ...outcome, error: undefined } : outcome;

function releaseWhenSettled(installed: InstalledHook, { settled, signal }: HookEvent<"querySend">, answer: unknown) {
  const given = answer as Partial<Permit & { abort: Error }> | undefined;
  if (typeof given?.release !== "function") {
    if (given?.abort) return given;
    throw new Error("it must give a permit, { release }, or { abort: error }");
  }
  settled
    .then((outcome) => given.release?.(outcomeForBilling(outcome, signal)))
    .catch((error: unknown) => hookFailed(installed, "release", error));
  return { maxOutputTokens: given.maxOutputTokens, abort: given.abort };
}
