// How the host's dates, patterns and binary data reach a JavaScript guest, and the guest's requests about its replicas.
import { types } from "node:util";
import { isBinary, type Patch } from "../channel/patches.js";
import { encodeLeaf, type Wire } from "../channel/wire.js";
import type { ExportOrigin } from "../membrane/language.js";
import type { Membrane } from "../membrane/membrane.js";
import { ObjectAccess, type OperationContext } from "../membrane/operations.js";

const { getTime, setTime } = Date.prototype;

/** Agent code has the guest's own methods for these. Through a proxy, a `Buffer` would lead to Node's shared pool. */
export const crossesAsReplica = (value: unknown): boolean =>
  !types.isProxy(value) && (value instanceof Date || value instanceof RegExp || isBinary(value));

/** What the runtime's own services return is new, and nothing else can hold it. */
const isShared = ({ replicas }: Membrane, origin: ExportOrigin | undefined) =>
  origin !== "service" && (replicas.enabled || origin === "readonly");

export function encodeReplica(membrane: Membrane, value: object, origin: ExportOrigin | undefined): Wire | undefined {
  const { replicas } = membrane;
  if (value instanceof Date && isShared(membrane, origin))
    return ["host-date", replicas.addDate(value, origin), String(getTime.call(value))];
  const leaf = encodeLeaf(value);
  return replicas.enabled && origin !== "service" ? ["new-replica", replicas.add(value, origin), leaf as Wire] : leaf;
}

/** A column that holds only the host's dates. */
export function encodeDates(membrane: Membrane, values: unknown[], origin: ExportOrigin | undefined): Wire | undefined {
  const { replicas } = membrane;
  const isHostDate = (value: unknown) =>
    types.isDate(value) && Object.getPrototypeOf(value) === Date.prototype && replicas.idOf(value) === undefined;
  if (!isShared(membrane, origin) || !values.every(isHostDate)) return undefined;
  const ids = Int32Array.from(values as Date[], (date) => replicas.addDate(date, origin));
  const times = Float64Array.from(values as Date[], (date) => getTime.call(date));
  return ["dates", encodeLeaf(ids) as Wire, encodeLeaf(times) as Wire];
}

/** The values of a "patch" request: for each, an id, a length, and two counts of the values that follow. */
function* patchesIn(values: readonly unknown[]): Generator<[id: number, patch: Patch]> {
  for (let at = 0; at < values.length; ) {
    const [id, length, removedCount, entryCount] = values.slice(at, at + 4) as [number, number, number, number];
    if (!(removedCount >= 0 && entryCount >= 0)) throw new TypeError("This is no patch.");
    const middle = at + 4 + Number(removedCount);
    const end = middle + Number(entryCount);
    yield [id, { removed: values.slice(at + 4, middle), entries: values.slice(middle, end), length }];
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

  setTime(context, [id, time]) {
    const { exports, replicas } = context.membrane;
    const date = exports.get(id);
    if (!types.isDate(date)) throw new TypeError("This is no date.");
    new ObjectAccess(context, date, exports.originOf(id)).checkWritable("time");
    // A subclass may keep state of its own beside the time.
    if (date.setTime === setTime) date.setTime(Number(time));
    else context.runUserCode(() => date.setTime(Number(time)));
    replicas.addDate(date);
    return [];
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
