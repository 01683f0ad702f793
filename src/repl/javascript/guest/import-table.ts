// The guest's import table: its counterpart of each host object, and the sweep that releases unused ones.
import { collect, membrane, receivedChars, request } from "./channel.js";

/** The handler of the proxy for one host object. Its prototype decides which operations are trapped: see `traps.ts`. */
export interface HostObjectHandler extends ProxyHandler<object> {
  id: number;
  /** Where to look for what the host object inherits from a built-in prototype. */
  base: object;
  /** Whether the host may send the contents for caching. */
  cacheable: boolean;
  /** How much of the contents the target holds, and is valid. It is inherited from the set of traps. */
  readonly cached: "all" | "pages" | "none";
  readonly?: boolean;
}

/** The proxy, replica, promise or symbol for each host object, by its id. The guest's imports are the host's exports. */
export const imported: unknown[] = [];
export const nonProxyIds = new WeakMap<object, number>();

/** Set by the `isExtensible` trap. Finding a proxy's handler that way is far cheaper than a WeakMap entry per row. */
export const lastProbe = {
  handler: undefined as HostObjectHandler | undefined,
  target: undefined as object | undefined,
};
const { isExtensible } = Reflect;

/** The handler, if the value is the proxy for a host object. */
export function handlerOf(value: object): HostObjectHandler | undefined {
  lastProbe.handler = undefined;
  isExtensible(value);
  const handler = lastProbe.handler as HostObjectHandler | undefined;
  return handler && imported[handler.id] === value ? handler : undefined;
}

/** The handler of a method's `this`. */
export function ownHandler(value: unknown): HostObjectHandler {
  const handler = Object(value) === value ? handlerOf(value as object) : undefined;
  if (!handler) throw new TypeError("This method was called on the wrong object.");
  return handler;
}

export const idOf = (value: unknown): number => ownHandler(value).id;

const MIN_RESULTS_PER_SWEEP = 64;
/** So that one request does not keep the host busy for long. */
const MAX_IDS_PER_RELEASE = 16_384;
/** Where references are counted, the table is swept in parts, so that the weak references take little memory. */
const IDS_PER_PART = 1024;
/** About how much text takes the memory of one row in the budget. */
const CHARS_PER_ROW = 400;

/** `results` and `made` count the call results and rows since the last sweep, and `held` what survived that. */
const sweeping = { results: 0, made: 0, held: 0, maxMade: 0, charsBefore: 0, cacheClearers: [] as (() => void)[] };

/** The part of the table that is only weakly held for the moment, from the id `start` on. */
let weakened: { readonly start: number; readonly refs: (WeakRef<object> | undefined)[] } | undefined;

export function setProxyBudget(count: number): void {
  sweeping.maxMade = count;
}

export const fitsBudget = (rows: number): boolean => 2 * rows <= sweeping.maxMade;

/** Registers a cache to be emptied before the next sweep. */
export function beforeSweep(clear: () => void): void {
  sweeping.cacheClearers.push(clear);
}

/** The budget is in live rows of four fields, as QuickJS stores them. V8 needs less than half of that. */
export function countRows(count: number, fields: number, frozen: boolean): void {
  sweeping.made += count * ((frozen ? 0.4 : 0.8) + fields / 20) * (collect ? 0.5 : 1);
}

/** Rows of a list stay alive on the host anyway, but the results of calls do not, so those count for more. */
export function sweepIfDue(rows: number, results: number): void {
  sweeping.made += rows;
  sweeping.results += results;
  const { made, held, maxMade, charsBefore } = sweeping;
  if (made > Math.max(maxMade, held / 2) || receivedChars - charsBefore > CHARS_PER_ROW * maxMade) sweep();
  else if (sweeping.results > Math.max(MIN_RESULTS_PER_SWEEP, (held + made) / 4) && (collect?.("ask") ?? true)) sweep();
}

function weaken(start: number, end: number): void {
  const refs: (WeakRef<object> | undefined)[] = [];
  weakened = { start, refs };
  for (let id = start; id < end; id++) {
    const value = imported[id];
    refs[id - start] = value === undefined ? undefined : new WeakRef(value as object);
    imported[id] = undefined;
  }
}

/** Takes back what is still alive. A stop can come at any point of a sweep, so each message starts with this too. */
export function restoreImports(released?: number[]): void {
  if (!weakened) return;
  const { start, refs } = weakened;
  for (let at = 0; at < refs.length; at++) {
    if (refs[at] === undefined) continue;
    imported[start + at] ??= refs[at]?.deref();
    if (imported[start + at] !== undefined) sweeping.held++;
    else if (released) released[released.length] = start + at;
  }
  weakened = undefined;
}

/** Tells the host which objects agent code no longer holds. QuickJS counts references, so it knows at once. */
export function sweep(): void {
  // A replica that agent code has changed and dropped is about to go.
  membrane.syncQuietly(true);
  membrane.invalidate();
  for (const clear of sweeping.cacheClearers) clear();
  lastProbe.target = undefined;
  Object.assign(sweeping, { results: 0, made: 0, held: 0, charsBefore: receivedChars, cacheClearers: [] });
  const released: number[] = [];
  const part = collect ? imported.length : IDS_PER_PART;
  for (let start = 0; start < imported.length; start += part) {
    try {
      weaken(start, Math.min(start + part, imported.length));
      collect?.("now");
    } finally {
      restoreImports(released);
    }
  }
  // The host reuses the latest id first, so this order makes new ids count upwards.
  released.reverse();
  for (let at = 0; at < released.length; at += MAX_IDS_PER_RELEASE) {
    // The host may have called in with one of these objects during the previous request.
    const ids = released.slice(at, at + MAX_IDS_PER_RELEASE).filter((id) => imported[id] === undefined);
    if (ids.length > 0) request("release", [ids.join()]);
  }
}
