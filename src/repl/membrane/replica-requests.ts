// The requests that a guest in any language makes about its replicas.
import type { Patch } from "../channel/patches.js";
import type { Wire } from "../channel/wire.js";
import type { OperationContext } from "./operations.js";

/** Thrown in place of running the user's code, which would miss changes that the guest has not yet sent. */
export const SYNC_FIRST = Symbol("sync first");

/** The values of a "patch" request: for each, an id, a length, and two counts of the values that follow. */
function* patchesIn(values: readonly unknown[]): Generator<[id: number, patch: Patch]> {
  for (let at = 0; at < values.length; ) {
    const [id, length, removedCount, entryCount] = values.slice(at, at + 4) as [number, number, number, number];
    if (!(removedCount >= 0 && entryCount >= 0)) throw new TypeError("This is no patch.");
    const middle = at + 4 + Number(removedCount);
    const end = middle + Number(entryCount);
    yield [
      id,
      { removed: values.slice(at + 4, middle), entries: values.slice(middle, end), length: length ?? undefined },
    ];
    at = end;
  }
}

const idsIn = (list: unknown) => (list === "" ? [] : String(list).split(",").map(Number));

export const REPLICA_REQUESTS: Record<string, (context: OperationContext, values: readonly unknown[]) => Wire> = {
  /** Returns the first refusal in a list. The other patches are applied all the same. */
  patch(context, values) {
    const refusals: unknown[] = [];
    for (const [id, patch] of [...patchesIn(values)]) {
      try {
        context.membrane.replicas.write(context, id, patch);
      } catch (error) {
        refusals.push(error);
      }
    }
    return ["values", refusals.slice(0, 1).map((error) => context.membrane.encode(error))];
  },

  resend({ membrane }, [dates, others]) {
    membrane.replicas.resend(idsIn(dates), idsIn(others));
    return [];
  },

  forgetReplica({ membrane }, [id]) {
    membrane.replicas.forget(id as number);
    return membrane.encode(membrane.exports.get(id), membrane.exports.originOf(id));
  },
};
