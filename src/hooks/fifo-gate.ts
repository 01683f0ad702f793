import type { Hook, HookEvent, Permit, QueryGate } from "../core/hook.js";
import { outcomeForBilling } from "../core/permits.js";
import { performance, queueMicrotask } from "../values/real-time.js";

/** Gives a permit, an error to end the call with, or undefined to go on waiting until a permit is released. */
type TryAcquire = () => Permit | Error | undefined;

/**
 * The fields of a hook that admits model calls first come, first served. `onArrival` is called once as a call joins the
 * queue, and the function that it gives is called whenever that call is first in line.
 */
export function fifoGate(
  kind: QueryGate["kind"],
  onArrival: (event: HookEvent<"querySend">) => TryAcquire,
): Pick<Hook, "queryGate" | "querySend"> {
  /** Each function tries to admit one call, and says whether that call has left the queue. */
  const queue = new Set<() => boolean>();

  function advance(): void {
    for (const attempt of queue) {
      if (!attempt()) break;
      queue.delete(attempt);
    }
  }

  const advancingOnRelease = (permit: Permit): Permit => ({
    maxOutputTokens: permit.maxOutputTokens,
    release(outcome) {
      permit.release(outcome);
      // Later, so that calls which ended together have all been booked.
      queueMicrotask(advance);
    },
  });

  const acquire = (event: HookEvent<"querySend">) =>
    new Promise<Permit | { abort: Error }>((resolve, reject) => {
      const tryAcquire = onArrival(event);
      function attempt(): boolean {
        try {
          event.signal.throwIfAborted();
          const answer = tryAcquire();
          if (answer === undefined) return false;
          resolve(answer instanceof Error ? { abort: answer } : advancingOnRelease(answer));
        } catch (error) {
          reject(error);
        }
        return true;
      }
      queue.add(attempt);
      // A call that is cancelled while it waits must not hold up those behind it.
      event.settled.then(() => queue.delete(attempt) && advance());
      advance();
    });
  return gateFields({ kind, createdAt: performance.now(), acquire });
}

/** The fields of a hook that has this gate. */
export function gateFields(gate: QueryGate): Pick<Hook, "queryGate" | "querySend"> {
  /** The calls that have come to the gate, by their `settled`. */
  const arrived = new WeakSet<object>();
  function acquire(event: HookEvent<"querySend">) {
    arrived.add(event.settled);
    return gate.acquire(event);
  }

  /** Keeps the limit in force when a user's hook wraps this one, and forwards its handlers but not its gate. */
  async function acquireInHandler(event: HookEvent<"querySend">) {
    const answer = await acquire(event);
    if ("abort" in answer) return answer;
    event.settled.then((end) => answer.release(outcomeForBilling(end, event.signal)));
    return { maxOutputTokens: answer.maxOutputTokens };
  }
  return {
    queryGate: { ...gate, acquire },
    querySend: (event) => (event.supplied || arrived.has(event.settled) ? undefined : acquireInHandler(event)),
  };
}
