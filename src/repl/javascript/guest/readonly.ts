// Read-only data. A row that comes in a page is a frozen copy with no proxy; everything else is a proxy as usual. The
// host refuses every write in any case, so nothing here guards the host's data.
import { define } from "../../channel/wire.js";
import { request } from "./channel.js";
import { beforeSweep, type HostObjectHandler, handlerOf, imported, nonProxyIds } from "./import-table.js";

const { isFrozen } = Object;
const ADVICE = "Copy it first, as in [...list], { ...row } or structuredClone(nested), and change the copy.";
/** How QuickJS and V8 word a change to a frozen object. */
const FROZEN_WRITE =
  /is read-only$|not extensible$|^could not delete property|^property is not configurable|^Cannot (assign to read only|delete|redefine) property/;
/** A search of the import table is so much quicker than an index of it, that the first few lookups go without. */
const MAX_SEARCHES = 32;

/** `unindexed` holds the ids of the frozen rows that `nonProxyIds` lacks, as pairs of a start and an end. */
const frozen = { exist: false, searches: 0, unindexed: [] as number[], clearsAtSweep: false };
/** Whether the host may know of read-only data that it has not indexed. */
let needsIndex = true;

export function refuseWrite(): never {
  throw new TypeError(`This data is read-only. ${ADVICE}`);
}

export function noteFrozen(idRanges: readonly number[]): void {
  const { unindexed } = frozen;
  frozen.exist = true;
  for (let at = 0; at < idRanges.length; at++) unindexed[unindexed.length] = idRanges[at] as number;
  if (frozen.clearsAtSweep) return;
  frozen.clearsAtSweep = true;
  // Ids are reused after a sweep, so the ranges would otherwise pile up.
  beforeSweep(() => {
    frozen.clearsAtSweep = false;
    frozen.unindexed = [0, imported.length];
  });
}

function indexFrozenRows(): void {
  const { unindexed } = frozen;
  for (let range = 0; range < unindexed.length; range += 2) {
    for (let id = unindexed[range] as number; id < (unindexed[range + 1] as number); id++) {
      const row = imported[id];
      if (typeof row === "object" && !handlerOf(row as object)) nonProxyIds.set(row as object, id);
    }
  }
  frozen.unindexed = [];
}

/** The id of a read-only row. The value must not be a proxy for a host object. */
export function frozenId(value: object): number | undefined {
  if (!frozen.exist || !isFrozen(value)) return undefined;
  const known = nonProxyIds.get(value);
  if (known !== undefined || frozen.unindexed.length === 0) return known;
  if (frozen.searches++ >= MAX_SEARCHES) indexFrozenRows();
  else {
    const id = imported.indexOf(value);
    if (id >= 0) nonProxyIds.set(value, id);
  }
  return nonProxyIds.get(value);
}

/** Adds the advice to the engine's own error for a write to a frozen row. */
export function explainWrite(thrown: unknown): void {
  if (!frozen.exist || !(thrown instanceof TypeError)) return;
  const message: unknown = Object.getOwnPropertyDescriptor(thrown, "message")?.value;
  if (typeof message !== "string" || !FROZEN_WRITE.test(message) || message.endsWith(ADVICE)) return;
  define(thrown, "message", `${message}. Read-only data cannot be changed. ${ADVICE}`, false);
}

export function noteReadonly(): void {
  needsIndex = true;
}

/** Before it allows a write, the host indexes all read-only data. It does so in parts, so that it stays responsive. */
export function beforeWrite(handler?: HostObjectHandler): void {
  while (needsIndex && !handler?.readonly) needsIndex = request("indexReadonly", []) !== true;
}
