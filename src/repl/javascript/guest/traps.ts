// The traps of the proxies for host objects. A proxy's target caches the host object's contents, and the prototype of
// its handler is one of three sets of traps, according to how much of that cache is valid.
import { QUICK } from "../../channel/messages.js";
import { define, encodeKey, type Wire } from "../../channel/wire.js";
import { askHost, cachesWereValid, membrane, quick, request, takePendingReply } from "./channel.js";
import { type HostObjectHandler, imported, lastProbe, sweepIfDue } from "./import-table.js";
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

/**
 * A period in which no user code ran. A handler that inherits from `cached` has no read traps, so the engine reads its
 * target at full speed. When the epoch ends, one change of prototype gives all such handlers their traps back.
 */
interface CacheEpoch {
  readonly cached: object;
  readonly paged: object;
}

const MAX_QUICK_READS = 6;
const { create, getPrototypeOf, setPrototypeOf } = Object;
const crosses = (key: PropertyKey) => typeof key === "string" || encodeKey(key) !== undefined;
const inherit = <T extends object>(parent: object | null, traps: T & ThisType<CachingHandler>): T =>
  Object.assign(create(parent), traps);

/** The latest assignment to a host object: the agent's value, and the host's copy of it. */
export const lastStore = { given: undefined as unknown, stored: undefined as unknown };

/** Shortening a sparse array in QuickJS can leave some of the elements behind. */
export function clearList(list: unknown[]): void {
  list.length = 0;
  for (const key of Object.keys(list)) Reflect.deleteProperty(list, key);
}

function store(handler: CachingHandler, target: object, key: PropertyKey, value: unknown): boolean {
  if (!crosses(key)) throw new TypeError("An object that you were given cannot take a symbol of yours as a key.");
  const stored = askHost("set", handler.id, key, value) ?? value;
  noteStored(value);
  lastStore.given = value;
  lastStore.stored = stored;
  handler.reads = undefined;
  if (!isFresh(handler)) return true;
  if (!Array.isArray(target) || key !== "length") return define(target, key, stored);
  // The list is read anew, which also drops what is now past its end.
  setPrototypeOf(handler, UNCACHED_TRAPS);
  return true;
}

/** The target holds all of the contents, so only writes are trapped. */
const CACHED_TRAPS = inherit<ProxyHandler<object> & Omit<HostObjectHandler, "id">>(null, {
  base: Object.prototype,
  cacheable: true,
  set(target, key, value, receiver) {
    return receiver === imported[this.id] ? store(this, target, key, value) : define(receiver, key, value);
  },
  defineProperty(target, key, descriptor) {
    return "value" in descriptor && descriptor.configurable !== false && store(this, target, key, descriptor.value);
  },
  deleteProperty(target, key) {
    if (crosses(key)) askHost("delete", this.id, key);
    this.reads = undefined;
    return Reflect.deleteProperty(target, key);
  },
  getPrototypeOf() {
    return this.prototype ?? this.base;
  },
  setPrototypeOf: () => false,
  preventExtensions: () => false,
  isExtensible(target) {
    lastProbe.handler = this;
    lastProbe.target = target;
    return true;
  },
});

/** The target is a long list with the pages read so far. A miss reaches the loader on its prototype, in pages.ts. */
const PAGED_TRAPS = inherit<ProxyHandler<object>>(CACHED_TRAPS, {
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

/** The target is empty or out of date, so every read is trapped. */
export const UNCACHED_TRAPS = inherit<ProxyHandler<object>>(PAGED_TRAPS, {
  get(target, key, receiver) {
    if (typeof key === "string" && key !== "then" && isSeldomRead(this)) {
      const value = quickRead(this, key);
      return value === ABSENT ? Reflect.get(this.base, key, receiver) : value;
    }
    return refresh(this) || isFresh(this) ? Reflect.get(target, key, receiver) : read(this, key, receiver);
  },
  has(target, key) {
    const element = this.cacheable && Array.isArray(target) && typeof key === "string";
    if (element && isSeldomRead(this)) return key in this.base || quickRead(this, key) !== ABSENT;
    return refresh(this) || isFresh(this) ? key in target : has(this, key);
  },
});

let epoch: CacheEpoch | undefined;
let epochNumber = 0;

/** Fetching a whole object pays off only after a few reads with no host call in between. */
function isSeldomRead(handler: CachingHandler): boolean {
  handler.quickReads = handler.quickReadsEpoch === epochNumber ? (handler.quickReads as number) + 1 : 0;
  handler.quickReadsEpoch = epochNumber;
  return handler.quickReads < MAX_QUICK_READS;
}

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

export function currentEpoch(): CacheEpoch {
  epoch ??= { cached: create(CACHED_TRAPS), paged: create(PAGED_TRAPS) };
  return epoch;
}

export function invalidate(): void {
  epochNumber++;
  if (!epoch) return;
  setPrototypeOf(epoch.cached, UNCACHED_TRAPS);
  setPrototypeOf(epoch.paged, UNCACHED_TRAPS);
  epoch = undefined;
}

const isFullyCached = (handler: HostObjectHandler) => epoch !== undefined && getPrototypeOf(handler) === epoch.cached;
export const isFresh = (handler: HostObjectHandler): boolean =>
  isFullyCached(handler) || getPrototypeOf(handler) === epoch?.paged;

/** Asks for the contents, however large if `all`. Returns whether the target now holds all of them. */
function refresh(handler: HostObjectHandler, all = false): boolean {
  if (isFullyCached(handler)) return true;
  if (all ? handler.base !== Object.prototype : !handler.cacheable || isFresh(handler)) return false;
  sweepIfDue(1, 0);
  askHost("contents", handler.id, all);
  if (!all) handler.cacheable = isFresh(handler);
  return isFullyCached(handler);
}

export const has = (handler: HostObjectHandler, key: PropertyKey): boolean =>
  key in handler.base || (crosses(key) && (askHost("has", handler.id, key) as boolean));

export function read(handler: CachingHandler, key: PropertyKey, receiver = imported[handler.id]): unknown {
  if (handler.readsEpoch !== epoch) handler.reads = undefined;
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
  handler.readsEpoch = currentEpoch();
  handler.reads ??= new Map();
  handler.reads.set(key, value);
  return value;
}

/** The host awaits its own thenable, such as a query builder, so that the wait is not the agent's time. */
function thenOf(id: number): Promise<unknown>["then"] {
  const thenable = imported[id];
  return (fulfilled, rejected) => (askHost("await", thenable) as Promise<unknown>).then(fulfilled, rejected);
}
