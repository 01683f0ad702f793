import { QUICK } from "../../channel/messages.js";
import { define, encodeKey, type Wire } from "../../channel/wire.js";
import { ask, collect, membrane, quick, request, wasPure } from "./channel.js";
import { known, type Link, probed, sweepIfDue } from "./known.js";
import { noteStored } from "./stores.js";
import { restore, running } from "./tasks.js";

/** The host's answer for a property that the object lacks, or has only from a built-in prototype. */
export const ABSENT = Symbol("absent");

interface CachingLink extends Link {
  peekedIn?: number;
  peeks?: number;
  reads?: Map<PropertyKey, unknown>;
  readIn?: Epoch;
  /** What `Object.getPrototypeOf` gives, if not `base`. */
  prototype?: object;
}

/**
 * A time in which no host code ran. A link that inherits from `whole` has no read traps, so the engine reads its
 * target at full speed. When the epoch ends, one change of prototype gives all such links their traps back.
 */
interface Epoch {
  readonly whole: object;
  readonly window: object;
}

const MAX_PEEKS = 6;
const { create, getPrototypeOf, setPrototypeOf } = Object;
const crosses = (key: PropertyKey) => typeof key === "string" || encodeKey(key) !== undefined;
const inherit = <T extends object>(parent: object | null, traps: T & ThisType<CachingLink>): T =>
  Object.assign(create(parent), traps);

/** The latest assignment to a host object: the agent's value, and the host's copy of it. */
export const lastStore = { given: undefined as unknown, kept: undefined as unknown };

/** Shortening a sparse array in QuickJS can leave some of the elements behind. */
export function empty(list: unknown[]): void {
  list.length = 0;
  for (const key of Object.keys(list)) Reflect.deleteProperty(list, key);
}

function store(link: CachingLink, target: object, key: PropertyKey, value: unknown): boolean {
  if (!crosses(key)) throw new TypeError("An object that you were given cannot take a symbol of yours as a key.");
  const kept = ask("set", link.id, key, value) ?? value;
  noteStored(value);
  lastStore.given = value;
  lastStore.kept = kept;
  link.reads = undefined;
  if (!isFresh(link)) return true;
  if (!Array.isArray(target) || key !== "length") return define(target, key, kept);
  // The list is read anew, which also drops what is now past its end.
  setPrototypeOf(link, STALE);
  return true;
}

const WHOLE = inherit<ProxyHandler<object> & Omit<Link, "id">>(null, {
  base: Object.prototype,
  cacheable: true,
  set(target, key, value, receiver) {
    return receiver === known[this.id] ? store(this, target, key, value) : define(receiver, key, value);
  },
  defineProperty(target, key, descriptor) {
    return "value" in descriptor && descriptor.configurable !== false && store(this, target, key, descriptor.value);
  },
  deleteProperty(target, key) {
    if (crosses(key)) ask("delete", this.id, key);
    this.reads = undefined;
    return Reflect.deleteProperty(target, key);
  },
  getPrototypeOf() {
    return this.prototype ?? this.base;
  },
  setPrototypeOf: () => false,
  preventExtensions: () => false,
  isExtensible(target) {
    probed.link = this;
    probed.target = target;
    return true;
  },
});

/** A long list, of which the target holds the parts that were read. */
const WINDOW = inherit<ProxyHandler<object>>(WHOLE, {
  ownKeys(target) {
    return refresh(this, true) ? Reflect.ownKeys(target) : (ask("keys", this.id) as string[]);
  },
  getOwnPropertyDescriptor(target, key) {
    const cached = refresh(this) || isFresh(this) ? Reflect.getOwnPropertyDescriptor(target, key) : undefined;
    if (cached || isWhole(this) || !crosses(key)) return cached;
    const enumerable = ask("enumerable", this.id, key) as boolean | undefined;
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

export const STALE = inherit<ProxyHandler<object>>(WINDOW, {
  get(target, key, receiver) {
    if (typeof key === "string" && key !== "then" && seldomRead(this)) {
      const value = peek(this, key);
      return value === ABSENT ? Reflect.get(this.base, key, receiver) : value;
    }
    return refresh(this) || isFresh(this) ? Reflect.get(target, key, receiver) : read(this, key, receiver);
  },
  has(target, key) {
    const element = this.cacheable && Array.isArray(target) && typeof key === "string";
    if (element && seldomRead(this)) return key in this.base || peek(this, key) !== ABSENT;
    return refresh(this) || isFresh(this) ? key in target : has(this, key);
  },
});

let epoch: Epoch | undefined;
let epochNumber = 0;

/** Fetching a whole object pays off only after a few reads with no host call in between. */
function seldomRead(link: CachingLink): boolean {
  link.peeks = link.peekedIn === epochNumber ? (link.peeks as number) + 1 : 0;
  link.peekedIn = epochNumber;
  return link.peeks < MAX_PEEKS;
}

function peek(link: CachingLink, key: string): unknown {
  const task = running();
  const value = quick(task.id, QUICK.get, link.id, key);
  if (value !== null) return value;
  restore(task);
  const answer = collect() as [Wire] | undefined;
  const decoded = answer ? membrane.decode(answer[0]) : fetch(link, key);
  sweepIfDue(wasPure ? 1 : 0, wasPure ? 0 : 1);
  return decoded;
}

export function currentEpoch(): Epoch {
  epoch ??= { whole: create(WHOLE), window: create(WINDOW) };
  return epoch;
}

export function invalidate(): void {
  epochNumber++;
  if (!epoch) return;
  setPrototypeOf(epoch.whole, STALE);
  setPrototypeOf(epoch.window, STALE);
  epoch = undefined;
}

const isWhole = (link: Link) => epoch !== undefined && getPrototypeOf(link) === epoch.whole;
export const isFresh = (link: Link): boolean => isWhole(link) || getPrototypeOf(link) === epoch?.window;

/** Asks for the contents, however large if `all`. Gives whether the target now holds them whole. */
function refresh(link: Link, all = false): boolean {
  if (isWhole(link)) return true;
  if (all ? link.base !== Object.prototype : !link.cacheable || isFresh(link)) return false;
  sweepIfDue(1, 0);
  ask("contents", link.id, all);
  if (!all) link.cacheable = isFresh(link);
  return isWhole(link);
}

export const has = (link: Link, key: PropertyKey): boolean =>
  key in link.base || (crosses(key) && (ask("has", link.id, key) as boolean));

export function read(link: CachingLink, key: PropertyKey, receiver = known[link.id]): unknown {
  if (link.readIn !== epoch) link.reads = undefined;
  let value = link.reads?.get(key);
  if (value === undefined) value = crosses(key) ? fetch(link, key) : ABSENT;
  if (key === "then" && typeof value === "function") return thenOf(link.id);
  return value === ABSENT ? Reflect.get(link.base, key, receiver) : value;
}

function fetch(link: CachingLink, key: PropertyKey): unknown {
  sweepIfDue(1, 0);
  const [wire, lasting] = request("get", [link.id, key]) as [never, boolean];
  const cacheable = lasting && wasPure;
  const value = membrane.decode(wire);
  if (!cacheable) return value;
  link.readIn = currentEpoch();
  link.reads ??= new Map();
  link.reads.set(key, value);
  return value;
}

/** The host awaits its own thenable, such as a query builder, so that the wait is not the agent's time. */
function thenOf(id: number): Promise<unknown>["then"] {
  const thenable = known[id];
  return (fulfilled, rejected) => (ask("await", thenable) as Promise<unknown>).then(fulfilled, rejected);
}
