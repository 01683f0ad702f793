import { type EntryBatch, MAX_PAGE_ROWS, STORING_METHOD } from "../../channel/messages.js";
import { askHost, request } from "./channel.js";
import { epochNumber, shadowVersion, UNCACHED_TRAPS } from "./epochs.js";
import {
  beforeSweep,
  fitsBudget,
  type HostObjectHandler,
  handlerOf,
  idOf,
  ownHandler,
  sweepIfDue,
} from "./import-table.js";
import { beforeWrite, refuseWrite } from "./readonly.js";
import { addRuns } from "./rows.js";
import { noteStored } from "./stores.js";

// The built-in methods of maps and sets refuse a proxy, and those of arrays would move one element at a time.

function prototypeWith(parent: object, members: object): object {
  const descriptors = Object.getOwnPropertyDescriptors(members);
  for (const key of Reflect.ownKeys(descriptors)) Reflect.get(descriptors, key).enumerable = false;
  return Object.create(parent, descriptors);
}

/** Counts the changes that the agent has made through methods. */
let writes = 0;

function callMethod(object: object, name: string, args: unknown[]): unknown {
  sweepIfDue(1, 0);
  return askHost("method", idOf(object), name, ...args);
}

/** The methods that change the object. */
function forwarded(names: string): object {
  const forward = (name: string) =>
    function (this: object, ...args: unknown[]) {
      beforeWrite(ownHandler(this));
      if (!Array.isArray(this)) writes++;
      const result = callMethod(this, name, args);
      if (STORING_METHOD.test(name)) args.forEach(noteStored);
      if (Array.isArray(this)) Object.setPrototypeOf(handlerOf(this), UNCACHED_TRAPS);
      return result;
    };
  return Object.fromEntries(names.split(" ").map((name) => [name, forward(name)]));
}

const { overwriteElements } = forwarded("overwriteElements") as { overwriteElements(items: unknown[]): unknown };

export const HOST_ARRAY = prototypeWith(Array.prototype, {
  ...forwarded("push pop shift unshift splice reverse"),
  sort(this: unknown[], compare?: (a: unknown, b: unknown) => number) {
    if (handlerOf(this)?.readonly) refuseWrite();
    return overwriteElements.call(this, this.slice().sort(compare));
  },
});

type EntryPicker = (key: unknown, value: unknown) => unknown;

/** Changes whenever the collection may have. */
const stampOf = ({ readonly }: HostObjectHandler) => (readonly ? 0 : epochNumber + writes);

/** Batches grow while the collection stays as it is. After a host call or a write, the rest of one is dropped. */
function* walk(collection: object, pick: EntryPicker, withValues: boolean): Generator<unknown> {
  const handler = ownHandler(collection);
  const cursor = askHost("iterate", handler.id);
  for (let used = 0, size = 1; ; ) {
    sweepIfDue(1, 0);
    const batch = request("next", [idOf(cursor), used, size, withValues, shadowVersion.applied]) as EntryBatch | [];
    if (batch.length === 0) return;
    const [count, runs] = batch;
    const members: unknown[] = [];
    addRuns(members, 0, runs);
    const stamp = stampOf(handler);
    const offset = withValues ? count : 0;
    used = 0;
    do yield pick(members[used], members[offset + used++]);
    while (used < count && stamp === stampOf(handler));
    size = stamp === stampOf(handler) ? Math.min(4 * size, MAX_PAGE_ROWS) : 1;
  }
}

const pair: EntryPicker = (key, value) => [key, value];
const keyOnly: EntryPicker = (key) => key;

/** A copy of a collection for lookups. It is made once single lookups have cost about as much. */
interface LookupCache {
  readonly stamp: number;
  lookups: number;
  size?: number;
  copy?: Map<unknown, unknown>;
}

const LOOKUPS = { beforeSize: 32, entriesPerRequest: 16 };
const lookupCaches = new Map<HostObjectHandler, LookupCache>();

function localCopy(collection: object, isMap: boolean): Map<unknown, unknown> | undefined {
  const handler = ownHandler(collection);
  let cache = lookupCaches.get(handler);
  if (cache?.stamp !== stampOf(handler)) {
    if (lookupCaches.size === 0) beforeSweep(() => lookupCaches.clear());
    cache = { stamp: stampOf(handler), lookups: 0 };
    lookupCaches.set(handler, cache);
  }
  if (cache.copy || ++cache.lookups < LOOKUPS.beforeSize) return cache.copy;
  cache.size ??= askHost("method", handler.id, "size") as number;
  if (cache.lookups * LOOKUPS.entriesPerRequest < cache.size || !fitsBudget(cache.size)) return undefined;
  // If a sweep interrupts, this cache is gone, and the count starts again.
  cache.copy = new Map(walk(collection, pair, isMap) as Iterable<[unknown, unknown]>);
  return cache.copy;
}

function collection(parent: object, own: object): object {
  const isMap = parent === Map.prototype;
  const walker = (pick: EntryPicker, withValues = isMap) =>
    function (this: object) {
      return walk(this, pick, withValues);
    };
  const lookUp = (name: "get" | "has") =>
    function (this: object, key: unknown) {
      const copy = localCopy(this, isMap);
      return copy ? copy[name](key) : callMethod(this, name, [key]);
    };
  const members = {
    ...own,
    ...(isMap && { get: lookUp("get") }),
    has: lookUp("has"),
    entries: walker(pair),
    keys: walker(keyOnly, false),
    values: walker((_, value) => value),
    [Symbol.iterator]: walker(isMap ? pair : keyOnly),
    forEach(this: object, visit: (value: unknown, key: unknown, all: object) => void, self?: unknown) {
      for (const _ of walk(this, (key, value) => visit.call(self, value, key, this), isMap));
    },
    get size(): unknown {
      return askHost("method", idOf(this), "size");
    },
  };
  return prototypeWith(parent, members);
}

const onCopy = (name: string) =>
  function (this: Set<unknown>, other: unknown) {
    return Reflect.get(Set.prototype, name).call(new Set(this), other);
  };
const SET_ALGEBRA = "union intersection difference symmetricDifference isSubsetOf isSupersetOf isDisjointFrom".split(
  " ",
);

export const HOST_MAP = collection(Map.prototype, forwarded("set delete clear"));
export const HOST_SET = collection(Set.prototype, {
  ...forwarded("add delete clear"),
  ...Object.fromEntries(SET_ALGEBRA.map((name) => [name, onCopy(name)])),
});
