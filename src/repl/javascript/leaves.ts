// How the host's dates, patterns and binary data reach a JavaScript guest.
import { types } from "node:util";
import { isDate } from "../../values/realm.js";
import { isLeaf } from "../channel/patches.js";
import { encodeLeaf, type Wire } from "../channel/wire.js";
import type { ExportOrigin } from "../membrane/language.js";
import type { Membrane } from "../membrane/membrane.js";
import { ObjectAccess, type OperationContext } from "../membrane/operations.js";

const { getTime, setTime } = Date.prototype;

/** Agent code has the guest's own methods for these. Through a proxy, a `Buffer` would lead to Node's shared pool. */
export const crossesAsReplica = (value: unknown): boolean => !types.isProxy(value) && isLeaf(value);

/** What the runtime's own services return is new, and nothing else can hold it. */
const isShared = ({ replicas }: Membrane, origin: ExportOrigin | undefined) =>
  origin !== "service" && (replicas.enabled || origin === "readonly");

export function encodeReplica(membrane: Membrane, value: object, origin: ExportOrigin | undefined): Wire | undefined {
  const { replicas } = membrane;
  if (isDate(value) && isShared(membrane, origin))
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

export function setHostTime(context: OperationContext, id: number, time: number): undefined {
  const { exports, replicas } = context.membrane;
  const date = exports.get(id);
  if (!types.isDate(date)) throw new TypeError("This is no date.");
  new ObjectAccess(context, date, exports.originOf(id)).checkWritable("time");
  // A subclass may keep state of its own beside the time.
  if (date.setTime === setTime) date.setTime(Number(time));
  else context.runUserCode(() => date.setTime(Number(time)));
  replicas.addDate(date);
}
