// The traps of the proxies for host objects. A proxy's target caches the host object's contents, and the prototype of
// its handler is one of three sets of traps, according to how much of that cache is valid: see `epochs.ts`.
import {
  blocksToCheck,
  CACHED_TRAPS,
  type CacheEpoch,
  epochFor,
  epochNumber,
  isCheckDue,
  PAGED_TRAPS,
  shadowVersion,
  suspendChecks,
  UNCACHED_TRAPS,
} from "./epochs.js";
import { beforeWrite, refuseWrite } from "./readonly.js";

export { invalidate } from "./epochs.js";

import { QUICK } from "../../channel/messages.js";
import { define, encodeKey, type Wire } from "../../channel/wire.js";
import { askHost, cachesWereValid, membrane, quick, request, takePendingReply } from "./channel.js";
import { type HostObjectHandler, handlerOf, imported, lastProbe, sweepIfDue } from "./import-table.js";
import { language } from "./language.js";
import { isPruneDue, prune, replicaId } from "./replicas.js";
import { noteStored } from "./stores.js";
import { restoreTask, runningTask } from "./tasks.js";

/** The host's answer for a property that the object lacks, or has only from a built-in prototype. */
export const ABSENT = Symbol("absent");

interface CachingHandler extends HostObjectHandler {
  /** `quickReads` counts the single reads in the epoch with this number. */
  quickReadsEpoch?: number;
  quickReads?: number;
  /** Properties that were fetched one at a time. They are valid during `readsEpoch`. */
  reads?: Map<PropertyKey, unknown>;
  readsEpoch?: CacheEpoch;
  /** What `Object.getPrototypeOf` returns, if not `base`. */
  prototype?: object;
}

const MAX_QUICK_READS = 6;
const { setPrototypeOf } = Object;
const crosses = (key: PropertyKey) => typeof key === "string" || encodeKey(key) !== undefined;
const addTraps = (set: object, traps: ProxyHandler<object> & Partial<HostObjectHandler> & ThisType<CachingHandler>) =>
  Object.assign(set, traps);

/** The latest assignment to a host object: the agent's value, and the host's copy of it. */
export const lastStore = { given: undefined as unknown, stored: undefined as unknown };

/** Shortening a sparse array in QuickJS can leave some of the elements behind. */
export function clearList(list: unknown[]): void {
  list.length = 0;
  for (const key of Object.keys(list)) Reflect.deleteProperty(list, key);
}

function store(handler: CachingHandler, target: object, key: PropertyKey, value: unknown): boolean {
  if (!crosses(key)) throw new TypeError("An object that you were given cannot take a symbol of yours as a key.");
  if (typeof value === "object") sweepIfDue(0, 0);
  beforeWrite(handler);
  const stored = askHost("set", handler.id, key, value) ?? value;
  noteStored(value);
  lastStore.given = value;
  lastStore.stored = stored;
  handler.reads = undefined;
  // A stale row may still be declared unchanged, but not this one: the host has dropped its shadow.
  if (!isFresh(handler)) return true;
  if (!Array.isArray(target) || key !== "length") return define(target, key, stored);
  // The list is read anew, which also drops what is now past its end.
  setPrototypeOf(handler, UNCACHED_TRAPS);
  return true;
}

/** The engine's own error for a trap that returns false says nothing of what to do. */
function refuse(action: string): false {
  if (language.isV1) return false;
  throw new TypeError(`An object that you were given cannot ${action}. Do that to a copy, such as { ...object }.`);
}

addTraps(CACHED_TRAPS, {
  base: Object.prototype,
  cacheable: true,
  set(target, key, value, receiver) {
    return receiver === imported[this.id] ? store(this, target, key, value) : define(receiver, key, value);
  },
  defineProperty(target, key, descriptor) {
    if (this.readonly) refuseWrite();
    const isValue = "value" in descriptor && descriptor.configurable !== false;
    const isEnumerable = language.isV1 || (descriptor.enumerable ?? key in (imported[this.id] as object));
    return isValue && isEnumerable
      ? store(this, target, key, descriptor.value)
      : refuse("be given a getter or a hidden or fixed property");
  },
  deleteProperty(target, key) {
    beforeWrite(this);
    if (crosses(key)) askHost("delete", this.id, key);
    this.reads = undefined;
    return Reflect.deleteProperty(target, key);
  },
  getPrototypeOf() {
    return this.prototype ?? this.base;
  },
  setPrototypeOf() {
    return this.readonly ? refuseWrite() : refuse("be given another prototype");
  },
  preventExtensions: () => refuse("be frozen or sealed"),
  isExtensible(target) {
    lastProbe.handler = this;
    lastProbe.target = target;
    return true;
  },
});

addTraps(PAGED_TRAPS, {
  ownKeys(target) {
    return refresh(this, true) ? Reflect.ownKeys(target) : (askHost("keys", this.id) as string[]);
  },
  getOwnPropertyDescriptor(target, key) {
    const cached = refresh(this) || isFresh(this) ? Reflect.getOwnPropertyDescriptor(target, key) : undefined;
    if (cached || isFullyCached(this) || !crosses(key)) return cached;
    const enumerable = askHost("enumerable", this.id, key) as boolean | undefined;
    if (enumerable === undefined) return undefined;
    if (Array.isArray(target) && key === "length") return { value: read(this, key), writable: true };
    // Listing keys must not run getters, so the value is fetched only if someone wants it.
    return {
      get: () => read(this, key),
      set: (value) => store(this, target, key, value),
      enumerable,
      configurable: true,
    };
  },
});

addTraps(UNCACHED_TRAPS, {
  get(target, key, receiver) {
    // In `state.log.push(call())`, this is the only moment at which the code does not hold the log.
    if (isPruneDue()) prune(uncacheReplicas);
    if (checkBlock(this)) return Reflect.get(target, key, receiver);
    if (typeof key === "string" && key !== "then" && !this.readonly && isSeldomRead(this)) {
      const value = quickRead(this, key);
      return value === ABSENT ? Reflect.get(this.base, key, receiver) : value;
    }
    return refresh(this) || isFresh(this) ? Reflect.get(target, key, receiver) : read(this, key, receiver);
  },
  has(target, key) {
    if (checkBlock(this)) return key in target;
    const element = this.cacheable && !this.readonly && Array.isArray(target) && typeof key === "string";
    if (element && isSeldomRead(this)) return key in this.base || quickRead(this, key) !== ABSENT;
    return refresh(this) || isFresh(this) ? key in target : has(this, key);
  },
});

function uncacheReplicas(): void {
  const isReplica = (value: unknown) => typeof value === "object" && replicaId(value as object) !== undefined;
  lastStore.given = lastStore.stored = undefined;
  for (let id = 0; id < imported.length; id++) {
    const handler: CachingHandler | undefined = imported[id] ? handlerOf(Object(imported[id])) : undefined;
    const target = lastProbe.target as object;
    if (!handler || handler.readonly) continue;
    handler.reads = undefined;
    if (!Object.values(target).some(isReplica)) continue;
    setPrototypeOf(handler, UNCACHED_TRAPS);
    for (const key of Object.keys(target)) Reflect.deleteProperty(target, key);
    // Then the host sends its rows anew.
    shadowVersion.applied = -1;
  }
}

/** Fetching a whole object pays off only after a few reads with no host call in between. Follows `checkBlock`. */
const isSeldomRead = (handler: CachingHandler) => (handler.quickReads as number)++ < MAX_QUICK_READS;

function quickRead(handler: CachingHandler, key: string): unknown {
  const task = runningTask();
  const value = quick(task.id, QUICK.get, handler.id, key);
  if (value !== null) return value;
  restoreTask(task);
  const answer = takePendingReply() as [Wire] | undefined;
  const decoded = answer ? membrane.decode(answer[0]) : fetch(handler, key);
  sweepIfDue(cachesWereValid ? 1 : 0, cachesWereValid ? 0 : 1);
  return decoded;
}

const isFullyCached = (handler: HostObjectHandler) => handler.cached === "all";
export const isFresh = (handler: HostObjectHandler): boolean => handler.cached !== "none";

/** Checks the object's whole block if enough of it is being read. Returns whether the target now holds all contents. */
function checkBlock(handler: CachingHandler): boolean {
  if (handler.quickReadsEpoch === epochNumber) return false;
  handler.quickReadsEpoch = epochNumber;
  handler.quickReads = 0;
  if (!handler.cacheable || !isCheckDue(handler.id)) return false;
  sweepIfDue(0, 0);
  askHost("blocks", handler.id, shadowVersion.applied, ...blocksToCheck(handler.id));
  if (!isFullyCached(handler)) suspendChecks(handler.id);
  return isFullyCached(handler);
}

/** Asks for the contents, however large if `all`. Returns whether the target now holds all of them. */
function refresh(handler: HostObjectHandler, all = false): boolean {
  if (isFullyCached(handler) || (!isFresh(handler) && checkBlock(handler))) return true;
  if (all ? handler.base !== Object.prototype : !handler.cacheable || isFresh(handler)) return false;
  sweepIfDue(1, 0);
  askHost("contents", handler.id, all);
  if (!all) handler.cacheable = isFresh(handler);
  return isFullyCached(handler);
}

/** What to spread in place of a value. An engine copies a plain object many times faster than a proxy for one. */
export function spreadSource(value: unknown): unknown {
  const handler = typeof value === "object" && value !== null ? handlerOf(value) : undefined;
  const { target } = lastProbe;
  return handler?.cacheable && handler.base === Object.prototype && refresh(handler, true) ? target : value;
}

export const has = (handler: HostObjectHandler, key: PropertyKey): boolean =>
  key in handler.base || (crosses(key) && (askHost("has", handler.id, key) as boolean));

export function read(handler: CachingHandler, key: PropertyKey, receiver = imported[handler.id]): unknown {
  if (handler.reads && handler.readsEpoch !== epochFor(handler)) handler.reads = undefined;
  let value = handler.reads?.get(key);
  if (value === undefined) value = crosses(key) ? fetch(handler, key) : ABSENT;
  if (key === "then" && typeof value === "function") return thenOf(handler.id);
  return value === ABSENT ? Reflect.get(handler.base, key, receiver) : value;
}

function fetch(handler: CachingHandler, key: PropertyKey): unknown {
  sweepIfDue(1, 0);
  const [wire, hostAllowsCaching] = request("get", [handler.id, key]) as [never, boolean];
  const cacheable = hostAllowsCaching && cachesWereValid;
  const value = membrane.decode(wire);
  if (!cacheable) return value;
  handler.readsEpoch = epochFor(handler);
  handler.reads ??= new Map();
  handler.reads.set(key, value);
  return value;
}

/** The host awaits its own thenable, such as a query builder, so that the wait is not the agent's time. */
function thenOf(id: number): Promise<unknown>["then"] {
  const thenable = imported[id];
  return (fulfilled, rejected) => (askHost("await", thenable) as Promise<unknown>).then(fulfilled, rejected);
}
