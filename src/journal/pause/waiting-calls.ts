import type { HookEvent } from "../../core/hook.js";
import { fingerprint } from "../../core/identity.js";
import type { TraceCall, TraceInvoke, TraceTurn } from "../trace.js";
import { walkInvokes } from "../tree.js";

export const digestOfCall = ({ name, argument }: { name: string; argument: unknown }): string =>
  fingerprint([name, argument]);

/**
 * The calls of a restored run that were recorded but never ran, as when they waited for approval. A person's answer is
 * keyed by `callId`, so exactly one equal call of the new run gets that id and that argument, wherever it is made.
 */
export class WaitingCalls {
  readonly #waiting = new Map<string, TraceCall>();
  /** The ids of the calls that have run or been refused, and of those that this run has made. */
  readonly #taken = new Set<string>();

  constructor(root: TraceInvoke) {
    for (const { turns } of walkInvokes([root])) {
      for (const call of turns.flatMap(({ calls }) => calls)) {
        if (call.started || call.outcome !== "unfinished") this.#taken.add(call.callId);
        else if (call.digests && !this.#waiting.has(call.callId)) this.#waiting.set(call.callId, call);
      }
    }
  }

  /** The id for a call of the turn that has this record. `digest` is that of its name and its argument as proposed. */
  idFor({ callId: own }: HookEvent<"callEnter">, digest: string, turn: TraceTurn | undefined): string {
    const recorded = turn?.calls.find(({ callId, ownId = callId }) => ownId === own);
    if (recorded && (recorded.started || recorded.outcome !== "unfinished")) return recorded.callId;
    const isFree = ({ callId, digests }: TraceCall) => digests?.proposed === digest && !this.#taken.has(callId);
    let id = (recorded ?? [...this.#waiting.values()].find(isFree))?.callId ?? own;
    while (this.#taken.has(id)) id += "-again";
    this.#taken.add(id);
    return id;
  }

  /** The record that has the argument which a person was shown under this id. */
  shownAs(callId: string): TraceCall | undefined {
    return this.#waiting.get(callId);
  }
}
