// The requests that a guest in any language makes about its replicas.

import { conflictError, mergedIfMoved } from "../channel/merge.js";
import { applyPatch, isBinary, type Patch, shadowOf } from "../channel/patches.js";
import type { Wire } from "../channel/wire.js";
import type { GuestLanguage } from "./language.js";
import { ObjectAccess, type OperationContext } from "./operations.js";
import { hasNamedFields, isRecordShadow } from "./replicas.js";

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

/** Replaces each key that the guest compares by value with the equal key of the collection, if it has one. */
function withOwnKeys(patch: Patch, shadow: object | undefined, keyText: GuestLanguage<unknown>["keyText"]): Patch {
  if (!keyText || !(shadow instanceof Map || shadow instanceof Set)) return patch;
  let byText: Map<unknown, unknown> | undefined;
  const own = (key: unknown) => {
    const text = keyText(key);
    if (text === undefined) return key;
    byText ??= new Map(Array.from(shadow.keys(), (held) => [keyText(held), held]));
    return byText.get(text) ?? key;
  };
  return { removed: patch.removed.map(own), entries: patch.entries.map((part, at) => (at % 2 ? part : own(part))) };
}

/** Whether the keys and the length suit the kind of object. */
function fits(shadow: object, keys: readonly unknown[], length: unknown): boolean {
  const isIndex = (key: unknown) => typeof key === "number" && key >>> 0 === key;
  if (Array.isArray(shadow)) return isIndex(length) && keys.every(isIndex);
  if (length !== undefined) return false;
  return isBinary(shadow)
    ? keys.every(isIndex)
    : !isRecordShadow(shadow) || keys.every((key) => typeof key === "string");
}

/** Applies a patch of the guest's, or throws. What the object does not take is put back in the guest. */
function write(context: OperationContext, id: number, given: Patch): void {
  const { exports, policy, language, replicas } = context.membrane;
  const [object, origin, shadow] = [exports.get(id), exports.originOf(id), replicas.shadowAt(id)];
  const patch = withOwnKeys(given, shadow, language.keyText);
  const keys = [...patch.removed, ...patch.entries.filter((_, at) => at % 2 === 0)];
  if (!(shadow || replicas.isError(id)) || !fits(shadow ?? {}, keys, patch.length))
    throw new TypeError("This is no patch of that object.");
  const moved = shadow ? mergedIfMoved(patch, shadow, object) : patch;
  const allowed = shadow && policy.properties && shadowOf(shadow);
  if (shadow) applyPatch(shadow, patch);
  // Matching moves `lastIndex`, which nobody means as a write.
  if (object instanceof RegExp && policy.isReadonly(object, origin)) return;
  try {
    if (!moved) throw conflictError();
    const growth = Array.isArray(object) ? Math.max(0, (moved.length ?? 0) - object.length) : 0;
    new ObjectAccess(context, object, origin).checkWritable("", growth);
    for (const key of hasNamedFields(shadow ?? {}, object) ? keys : [])
      policy.checkNotHidden(object, key as string, origin);
    if (!context.runUserCode(() => applyPatch(object, moved))) throw new TypeError("The object is frozen or sealed.");
  } catch (error) {
    if (shadow) replicas.check(id, allowed);
    throw error;
  }
}

const idsIn = (list: unknown) => (list === "" ? [] : String(list).split(",").map(Number));

export const REPLICA_REQUESTS: Record<string, (context: OperationContext, values: readonly unknown[]) => Wire> = {
  /** Returns the first refusal in a list. The other patches are applied all the same. */
  patch(context, values) {
    const refusals: unknown[] = [];
    for (const [id, patch] of [...patchesIn(values)]) {
      try {
        write(context, id, patch);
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
